// Puts the ranks' results together, and says which links and hosts are at fault.
#pragma once

#include <map>
#include <span>

#include "check/interfaces.h"
#include "check/results.h"

namespace ranktape::check {

struct Host {
  Readiness readiness;
  std::vector<int32_t> ranks;
  State state = State::ok;
  std::vector<std::string> warnings;
};

struct Typical {
  size_t links = 0;
  double latency_us = 0;  // medians
  double megabytes_per_s = 0;
};

struct Verdict {
  int32_t size = 0;
  std::vector<Link> links;  // each pair once
  std::map<std::string, Host> hosts;
  std::map<int32_t, std::string> host_of;
  std::map<std::string, Typical> typical;  // by transport
  std::vector<int32_t> missing;
  InterfaceVerdict interfaces;

  size_t count(State state) const;
  bool is_broken() const { return count(State::broken) != 0 || !missing.empty(); }
};

Verdict judge(std::span<const RankResult> results, int32_t size);

std::string verdict_text(const Verdict& verdict, size_t width);
std::string verdict_json(const Verdict& verdict);

}  // namespace ranktape::check
