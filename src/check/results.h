// What the ranks of a check find.
#pragma once

#include <string>
#include <vector>

#include "tape/io/json.h"

namespace ranktape::check {

struct Readiness {
  std::string host;
  std::vector<std::string> ports;  // "mlx5_0:1: ACTIVE, InfiniBand, 100 Gb/sec"
  std::string verbs_port;          // the port that is used; if empty, `verbs_trouble` says why
  std::string verbs_trouble;
  uint64_t locked_bytes = 0;  // UINT64_MAX for no limit
  uint64_t core_bytes = 0;
  uint64_t shm_free_bytes = 0;
  uint32_t processors = 0;
  std::string ptrace;  // "allowed", or why not
};

enum class State : uint8_t { ok, slow, broken, untested };

struct Interface {
  std::string name;
  std::string address;
  std::string subnet;  // "10.1.0.0/16"
};

// A connection over TCP, from a rank to one interface of another.
struct Path {
  int32_t from = 0;
  int32_t to = 0;
  Interface interface;
  std::string trouble;
  double latency_us = 0;
  double megabytes_per_s = 0;

  bool works() const { return trouble.empty(); }
};

struct Link {
  int32_t from = 0;
  int32_t to = 0;
  std::string transport;
  State state = State::untested;
  std::string reason;
  double latency_us = 0;
  double megabytes_per_s = 0;
  std::vector<Path> paths;  // only over TCP, where the figures above are those of the fastest
};

struct RankResult {
  int32_t rank = 0;
  Readiness readiness;
  std::vector<Link> links;
};

RANKTAPE_JSON(Readiness, host, ports, verbs_port, verbs_trouble, locked_bytes, core_bytes, shm_free_bytes,
              processors, ptrace)
RANKTAPE_JSON(Interface, name, address, subnet)
RANKTAPE_JSON(Path, from, to, interface, trouble, latency_us, megabytes_per_s)
RANKTAPE_JSON(Link, from, to, transport, state, reason, latency_us, megabytes_per_s, paths)
RANKTAPE_JSON(RankResult, rank, readiness, links)

}  // namespace ranktape::check
