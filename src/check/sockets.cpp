#include "check/sockets.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <linux/tcp.h>
#include <net/if.h>
#include <netdb.h>
#include <poll.h>

#include <bit>
#include <system_error>

#include "base/quantities.h"
#include "tape/format/clock.h"

namespace ranktape::check {
namespace {

[[noreturn]] void fail_with(std::string_view what, int error) {
  throw SocketError(fmt::format("{}: {}", what, std::system_category().message(error)));
}

std::span<const uint8_t> bytes_of_address(const sockaddr* address) {
  if (address->sa_family == AF_INET6)
    return reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr.s6_addr;
  return {reinterpret_cast<const uint8_t*>(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr),
          sizeof(in_addr)};
}

std::string address_text(int family, const void* bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, bytes, text.data(), text.size());
  return text.data();
}

Interface interface_of(const ifaddrs& entry) {
  const int family = entry.ifa_addr->sa_family;
  const std::span<const uint8_t> address = bytes_of_address(entry.ifa_addr);
  const std::span<const uint8_t> mask = bytes_of_address(entry.ifa_netmask);
  std::array<uint8_t, sizeof(in6_addr)> network{};
  int prefix = 0;
  for (size_t i = 0; i < std::min(address.size(), mask.size()); i++) {
    network[i] = address[i] & mask[i];
    prefix += std::popcount(mask[i]);
  }
  return {entry.ifa_name, address_text(family, address.data()),
          fmt::format("{}/{}", address_text(family, network.data()), prefix)};
}

std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> socket_address(const std::string& address, uint16_t port) {
  const addrinfo numeric{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), std::to_string(port).c_str(), &numeric, &found) != 0)
    throw SocketError("its address is not valid");
  return {found, freeaddrinfo};
}

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

}  // namespace

std::vector<Interface> local_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  std::vector<Interface> all;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* one = first; one != nullptr; one = one->ifa_next) {
      if (one->ifa_addr == nullptr || one->ifa_netmask == nullptr || one->ifa_addr->sa_family != family ||
          (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
        continue;
      if (family == AF_INET ||
          (!IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<const sockaddr_in6*>(one->ifa_addr)->sin6_addr) &&
           std::ranges::find(all, one->ifa_name, &Interface::name) == all.end()))
        all.push_back(interface_of(*one));
    }
  }
  return all;
}

Socket::Socket(int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0) fail_with("no socket could be made", errno);
  const int on = 1;
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Socket Socket::listening_at(const std::string& address) {
  const auto own = socket_address(address, 0);
  Socket made(socket(own->ai_family, SOCK_STREAM | kSocketFlags, 0));
  if (bind(made.descriptor(), own->ai_addr, own->ai_addrlen) != 0 ||
      listen(made.descriptor(), SOMAXCONN) != 0)
    fail_with("its host cannot listen there", errno);
  return made;
}

Socket Socket::connected_to(const std::string& address, uint16_t port, uint64_t limit_ns) {
  const auto peer = socket_address(address, port);
  Socket made(socket(peer->ai_family, SOCK_STREAM | kSocketFlags, 0));
  int error = connect(made.descriptor(), peer->ai_addr, peer->ai_addrlen) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    if (!made.await(POLLOUT, limit_ns))
      throw SocketError(fmt::format("a connect got no answer in {}", duration_text(limit_ns)));
    socklen_t bytes = sizeof error;
    getsockopt(made.descriptor(), SOL_SOCKET, SO_ERROR, &error, &bytes);
  }
  if (error != 0) fail_with("a connect failed", error);
  return made;
}

std::optional<Socket> Socket::accept() const {
  const int accepted = accept4(descriptor(), nullptr, nullptr, kSocketFlags);
  return accepted >= 0 ? std::optional(Socket(accepted)) : std::nullopt;
}

bool Socket::await(short events, uint64_t limit_ns) const {
  const uint64_t start = tape::clock_ns();
  for (uint64_t waited = 0; waited < limit_ns; waited = tape::clock_ns() - start) {
    pollfd wanted{descriptor(), events, 0};
    if (poll(&wanted, 1, static_cast<int>(std::min(limit_ns - waited, kSecond) / kMillisecond) + 1) > 0)
      return true;
  }
  return false;
}

void Socket::send(std::span<const std::byte> bytes, uint64_t limit_ns) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes = bytes.subspan(static_cast<size_t>(sent));
    } else if (errno != EAGAIN && errno != EINTR) {
      fail_with("a send failed", errno);
    } else if (!await(POLLOUT, limit_ns)) {
      throw SocketError(fmt::format("no data left for {}", duration_text(limit_ns)));
    }
  }
}

void Socket::receive(std::span<std::byte> bytes, uint64_t limit_ns) const {
  while (!bytes.empty()) {
    const ssize_t received = recv(descriptor(), bytes.data(), bytes.size(), 0);
    if (received == 0) throw SocketError("the other end closed the connection");
    if (received > 0) {
      bytes = bytes.subspan(static_cast<size_t>(received));
    } else if (errno != EAGAIN && errno != EINTR) {
      fail_with("a receive failed", errno);
    } else if (!await(POLLIN, limit_ns)) {
      throw SocketError(fmt::format("no data came for {}", duration_text(limit_ns)));
    }
  }
}

void Socket::shut_down() const { shutdown(descriptor(), SHUT_RDWR); }

uint16_t Socket::port() const {
  sockaddr_in6 own{};  // the port is at the same place in both families
  socklen_t bytes = sizeof own;
  getsockname(descriptor(), reinterpret_cast<sockaddr*>(&own), &bytes);
  return ntohs(own.sin6_port);
}

}  // namespace ranktape::check
