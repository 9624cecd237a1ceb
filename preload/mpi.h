#pragma once

#include "preload/interpose.h"
#include "probe/real.h"
#include "tape/calls.h"

namespace ranktape::preload {

inline constexpr size_t kMostArguments = 13;

struct MpiFunction {
  probe::RealSymbol real;
  tape::Call call;
  bool large_counts;
};

// Records one MPI call around the real function. `arguments` has room for six words, or for
// kMostArguments if the function takes more than six.
int intercept(MpiFunction& function, Word* arguments, uint64_t site);

// Notes that OpenSHMEM has initialized or finalized MPI, which it does by no call of the interface.
void meet_mpi();

}  // namespace ranktape::preload
