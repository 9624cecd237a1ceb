// Tests each interface of the partners that no verbs device reaches.
#pragma once

#include "check/tcp_server.h"

namespace ranktape::check {

class TcpPaths {
 public:
  TcpPaths(int32_t rank, std::span<const int32_t> partners, uint64_t limit_ns)
      : rank_(rank), limit_ns_(limit_ns), server_(partners) {}

  const TcpOffer& offer() const { return server_.offer(); }

  // Begins to connect to each of the partner's interfaces, and to verify data there. All attempts run at
  // once, so however many get no answer, they are waited for only once.
  void begin(int32_t partner, const TcpOffer& theirs);
  // Adds the paths to the link, which is broken if none works.
  void finish(Link& link);
  // Both ranks call this once both have finished, and the lower one measures latency and bandwidth.
  void measure(Link& link, uint64_t limit_ns);

 private:
  struct Attempt {
    Path path;
    std::optional<Socket> socket;  // if it works
  };
  Attempt attempt(int32_t partner, const Listener& listener, bool shares_network) const;

  int32_t rank_;
  uint64_t limit_ns_;
  TcpServer server_;
  std::map<int32_t, std::vector<std::future<Attempt>>> attempts_;
  std::map<int32_t, std::vector<std::optional<Socket>>> sockets_;  // in the order of the link's paths
};

}  // namespace ranktape::check
