#include "check/tcp_server.h"

#include <poll.h>
#include <sys/socket.h>

#include <random>

#include "check/link.h"

namespace ranktape::check {
namespace {

Secret new_secret() {
  std::random_device source;
  std::uniform_int_distribution<uint64_t> word;
  return {word(source), word(source)};
}

std::string own_network() {
  std::error_code error;
  return tape::read_file("/proc/sys/kernel/random/boot_id").value_or(std::to_string(new_secret()[0])) +
         std::filesystem::read_symlink("/proc/self/ns/net", error).string();
}

// The partner keeps the time limits, and reports what goes wrong.
void echo(const Socket& socket, const Secret& reply) {
  try {
    socket.send(std::as_bytes(std::span(reply)), UINT64_MAX);
    std::vector<std::byte> block;
    for (EchoRequest request{};;) {
      socket.receive(std::as_writable_bytes(std::span(&request, 1)), UINT64_MAX);
      if (request.bytes > kBlockBytes || request.bytes_back > request.bytes) break;
      block.resize(request.bytes);
      socket.receive(block, UINT64_MAX);
      socket.send(std::span(block).first(request.bytes_back), UINT64_MAX);
    }
  } catch (const SocketError&) {  // NOLINT(bugprone-empty-catch): this is how every connection ends
  }
  socket.shut_down();
}

}  // namespace

TcpServer::TcpServer(std::span<const int32_t> partners) : offer_{own_network(), {}} {
  for (const Interface& interface : local_interfaces()) {
    Listener& listener = offer_.listeners.emplace_back(Listener{interface});
    try {
      listener.port = listeners_.emplace_back(Socket::listening_at(interface.address)).port();
      for (const int32_t partner : partners) listener.tickets[partner] = {new_secret(), new_secret()};
    } catch (const SocketError& error) {
      listener.trouble = error.what();
    }
  }
  if (!listeners_.empty()) thread_ = std::thread([this] { serve(); });
}

TcpServer::~TcpServer() {
  is_closing_ = true;
  for (const Socket& listener : listeners_) listener.shut_down();
  if (thread_.joinable()) thread_.join();
  for (const Guest& guest : guests_) guest.socket.shut_down();
}

void TcpServer::wait_for(int32_t partner, uint64_t limit_ns) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::nanoseconds(limit_ns);
  std::vector<const Guest*> awaited;
  {
    const std::scoped_lock lock(mutex_);
    for (const Guest& guest : guests_)
      if (guest.partner == partner) awaited.push_back(&guest);
  }
  for (const Guest* guest : awaited) guest->echoing.wait_until(deadline);
}

// Nothing here waits for one connection, so a stranger that says nothing holds up nobody.
void TcpServer::serve() {
  constexpr size_t kMostStrangers = 128;
  constexpr int kPatienceMs = 200;  // in case shutting down a listener does not end the poll
  std::list<Stranger> strangers;
  while (!is_closing_) {
    std::vector<pollfd> awaited;
    for (const Socket& listener : listeners_) awaited.push_back({listener.descriptor(), POLLIN, 0});
    for (const Stranger& stranger : strangers) awaited.push_back({stranger.socket.descriptor(), POLLIN, 0});
    poll(awaited.data(), awaited.size(), kPatienceMs);
    for (const Socket& listener : listeners_)
      if (std::optional<Socket> accepted = listener.accept()) strangers.push_back({std::move(*accepted)});
    for (auto stranger = strangers.begin(); stranger != strangers.end();)
      stranger =
          hear_out(*stranger) || strangers.size() > kMostStrangers ? strangers.erase(stranger) : ++stranger;
  }
}

bool TcpServer::hear_out(Stranger& stranger) {
  const std::span<std::byte> rest =
      std::as_writable_bytes(std::span(stranger.request)).subspan(stranger.received);
  const ssize_t received = recv(stranger.socket.descriptor(), rest.data(), rest.size(), 0);
  if (received <= 0) return received == 0 || (errno != EAGAIN && errno != EINTR);
  stranger.received += static_cast<size_t>(received);
  if (stranger.received < sizeof(Secret)) return false;
  const std::scoped_lock lock(mutex_);
  if (std::ranges::find(guests_, stranger.request, &Guest::request) != guests_.end()) return true;
  for (const Listener& listener : offer_.listeners) {
    for (const auto& [partner, ticket] : listener.tickets) {
      if (ticket.request != stranger.request) continue;
      Guest& guest = guests_.emplace_back(Guest{partner, ticket.request, std::move(stranger.socket), {}});

      guest.echoing =
          std::async(std::launch::async | std::launch::deferred, echo, std::cref(guest.socket), ticket.reply);
      return true;
    }
  }
  return true;
}

}  // namespace ranktape::check
