#include "check/tcp_paths.h"

#include <fmt/format.h>

#include "check/link.h"
#include "check/timing.h"

namespace ranktape::check {
namespace {

// The kernel answers a connect by itself, however busy the rank is. This allows for one lost packet, which is
// sent again after a second.
constexpr uint64_t kConnectLimit = 2 * kSecond;
constexpr uint64_t kStallLimit = 5 * kSecond;

// `bytes` begins with room for the request, so that a small message is one packet.
void exchange_echo(const Socket& socket, std::span<std::byte> bytes, std::span<std::byte> back,
                   uint64_t limit_ns) {
  const EchoRequest request{static_cast<uint32_t>(bytes.size() - sizeof(EchoRequest)),
                            static_cast<uint32_t>(back.size())};
  std::memcpy(bytes.data(), &request, sizeof request);
  socket.send(bytes, limit_ns);
  socket.receive(back, limit_ns);
}

void show_ticket(const Socket& socket, const Ticket& ticket, uint64_t limit_ns) {
  Secret reply{};
  try {
    socket.send(std::as_bytes(std::span(ticket.request)), limit_ns);
    socket.receive(std::as_writable_bytes(std::span(reply)), limit_ns);
  } catch (const SocketError& error) {
    throw SocketError(fmt::format("a connect was accepted, but not by that rank: {}", error.what()));
  }
  if (reply != ticket.reply)
    throw SocketError("a connect reached another program, so the address leads to another host");
}

// Packets of full size are lost where the MTUs along a path differ.
void verify_echo(const Socket& socket, uint64_t limit_ns) {
  std::vector<uint64_t> words(1 + kBlockBytes / sizeof(uint64_t));
  for (size_t i = 0; i < words.size(); i++) words[i] = mix(kBlockBytes, i);
  std::vector<uint64_t> back(words.size() - 1);
  try {
    exchange_echo(socket, std::as_writable_bytes(std::span(words)), std::as_writable_bytes(std::span(back)),
                  limit_ns);
  } catch (const SocketError& error) {
    throw SocketError(
        fmt::format("small messages arrive and large ones do not, so compare the MTUs: {}", error.what()));
  }
  if (!std::equal(back.begin(), back.end(), words.begin() + 1)) throw SocketError("data came back changed");
}

void time_echoes(const Socket& socket, Path& path, uint64_t limit_ns) {
  std::vector<std::byte> block(sizeof(EchoRequest) + kBlockBytes);
  std::array<std::byte, sizeof(uint64_t)> back{};
  const std::span<std::byte> small = std::span(block).first(sizeof(EchoRequest) + back.size());
  path.latency_us = median_ns([&] { exchange_echo(socket, small, back, limit_ns); }) / 2 / 1000;
  path.megabytes_per_s =
      1000 * kBlockBytes / median_ns([&] { exchange_echo(socket, block, back, limit_ns); });
}

void settle(Link& link) {
  const auto best = std::ranges::max_element(
      link.paths, {}, [](const Path& path) { return std::pair(path.works(), path.megabytes_per_s); });
  if (best->works()) {
    link.state = State::ok;
    link.latency_us = best->latency_us;
    link.megabytes_per_s = best->megabytes_per_s;
    return;
  }
  link.state = State::broken;
  link.reason = fmt::format("rank {} reaches no interface of rank {}", link.from, link.to);
}

}  // namespace

TcpPaths::Attempt TcpPaths::attempt(int32_t partner, const Listener& listener, bool shares_network) const {
  Attempt made{{rank_, partner, listener.interface, listener.trouble}, std::nullopt};
  for (const Listener& own : offer().listeners)
    if (own.interface.address == listener.interface.address && !shares_network)
      made.path.trouble = "both hosts have this address, so a connect to it never leaves the host";
  const auto ticket = listener.tickets.find(rank_);
  if (made.path.works() && ticket == listener.tickets.end())
    made.path.trouble = "its rank expects no connection";
  if (!made.path.works()) return made;
  try {
    Socket socket =
        Socket::connected_to(listener.interface.address, listener.port, std::min(limit_ns_, kConnectLimit));
    show_ticket(socket, ticket->second, std::min(limit_ns_, kStallLimit));
    verify_echo(socket, std::min(limit_ns_, kStallLimit));
    made.socket = std::move(socket);
  } catch (const SocketError& error) {
    made.path.trouble = error.what();
  }
  return made;
}

void TcpPaths::begin(int32_t partner, const TcpOffer& theirs) {
  const bool shares_network = theirs.network == offer().network;
  for (const Listener& listener : theirs.listeners)
    attempts_[partner].push_back(std::async(std::launch::async | std::launch::deferred, &TcpPaths::attempt,
                                            this, partner, listener, shares_network));
}

void TcpPaths::finish(Link& link) {
  for (std::future<Attempt>& running : attempts_[link.to]) {
    Attempt done = running.get();
    link.paths.push_back(std::move(done.path));
    sockets_[link.to].push_back(std::move(done.socket));
  }
  if (!link.paths.empty()) settle(link);
}

void TcpPaths::measure(Link& link, uint64_t limit_ns) {
  const std::vector<std::optional<Socket>> sockets = std::move(sockets_[link.to]);
  // Waiting keeps this rank from its next test, which would disturb the partner's timings.
  if (link.from > link.to) return server_.wait_for(link.to, limit_ns);
  for (size_t i = 0; i < sockets.size(); i++) {
    try {
      if (const std::optional<Socket>& socket = sockets[i]) time_echoes(*socket, link.paths[i], limit_ns_);
    } catch (const SocketError& error) {
      link.paths[i].trouble = error.what();
    }
  }
  if (!link.paths.empty()) settle(link);
}

}  // namespace ranktape::check
