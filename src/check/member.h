// One rank's part in a check of the fabric.
#pragma once

#include <filesystem>

#include "check/results.h"
#include "tape/format/clock.h"

namespace ranktape::check {

struct Plan {
  int32_t rank = 0;
  int32_t size = 0;
  std::filesystem::path meeting;  // where the ranks exchange files; unique to this launch
  bool only_verbs = false;        // use verbs within a host too
  std::string device;
  int gid_index = -1;
  uint64_t limit_ns = 30 * kSecond;
};

// The peer of `rank` in each round, or -1. With up to 8 ranks, every pair is tested. More ranks form a
// hypercube, which takes log2(size) rounds and still connects all ranks through tested links.
std::vector<int32_t> partners_of(int32_t rank, int32_t size);

// Rank 0 gets the results of all ranks that gave any, and removes the directory. Throws UserError.
std::vector<RankResult> take_part(const Plan& plan);

}  // namespace ranktape::check
