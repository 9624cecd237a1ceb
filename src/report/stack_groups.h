// Merges the stacks of a world's ranks into groups.
#pragma once

#include "job/model/job.h"

namespace ranktape::report {

struct StackGroup {
  std::vector<int32_t> ranks;
  std::vector<std::string> frames;  // outermost first
  bool of_other_threads = false;
};

// Outermost first.
std::vector<std::string> stack_lines(const job::Job& job, const job::Rank& rank, const tape::RawStack& stack,
                                     bool internals);

// The culprits' groups come first, then the smaller ones. Without `internals`, a library shows only its
// entry.
std::vector<StackGroup> group_stacks(const job::Job& job, const job::World& world,
                                     std::span<const int32_t> culprits, bool internals);

}  // namespace ranktape::report
