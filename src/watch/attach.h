// Looks at a job that has no recorder, from outside and without changing it.
#pragma once

#include "job/load/assembly.h"

namespace ranktape::watch {

struct Sighted {
  job::LoneProcess lone;                // with the last sample
  std::vector<tape::RawStack> earlier;  // of its main thread
};

// The ranks on this host that belong to a launcher, or to the job of a rank. Throws UserError.
std::vector<Sighted> find_ranks(int32_t pid);

// Throws UserError, which says what to do, if ptrace is refused.
void sample_ranks(std::span<Sighted> ranks, size_t samples, uint64_t interval_ns);

}  // namespace ranktape::watch
