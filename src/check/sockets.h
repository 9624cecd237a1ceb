// TCP sockets whose every step has a time limit.
#pragma once

#include <span>
#include <stdexcept>

#include "check/results.h"
#include "tape/io/files.h"

namespace ranktape::check {

// Its text is the reason why a path does not work.
struct SocketError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Those that are up, apart from loopback: each IPv4 address, and an IPv6 one where an interface has no other.
std::vector<Interface> local_interfaces();

// All of these throw SocketError.
class Socket {
 public:
  // On a port that the kernel chooses.
  static Socket listening_at(const std::string& address);
  static Socket connected_to(const std::string& address, uint16_t port, uint64_t limit_ns);

  // Nothing if no connection is waiting.
  std::optional<Socket> accept() const;
  // Each gives up once no byte has moved for `limit_ns`.
  void send(std::span<const std::byte> bytes, uint64_t limit_ns) const;
  void receive(std::span<std::byte> bytes, uint64_t limit_ns) const;
  // Ends a send or receive that another thread is in.
  void shut_down() const;

  uint16_t port() const;
  int descriptor() const { return descriptor_.get(); }

 private:
  explicit Socket(int descriptor);
  bool await(short events, uint64_t limit_ns) const;

  tape::Descriptor descriptor_;
};

}  // namespace ranktape::check
