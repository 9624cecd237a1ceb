#pragma once

#include "preload/hook/interpose.h"
#include "preload/mpi/tools.h"
#include "probe/core/next_function.h"
#include "tape/terms/calls.h"

namespace ranktape::preload {

inline constexpr size_t kMostArguments = 13;

struct MpiFunction {
  probe::RealSymbol real;
  tape::Call call;
  bool large_counts;
  Route route = Route::library;
  Word routed = 0;  // the address of `real` for which `route` was found
  Word direct = 1;  // the same if no tool is in the way. It is never null, as `real` is until it is resolved
};

// Records one MPI call around the real function. `arguments` has room for six words, eight or
// kMostArguments, whichever is the least that the function needs.
int intercept(MpiFunction& function, Word* arguments, uint64_t site);

// clang-format off
#define RANKTAPE_FREQUENT_CALLS(X)                                                                \
  X(MPI_Send) X(MPI_Recv) X(MPI_Isend) X(MPI_Irecv) X(MPI_Sendrecv) X(MPI_Wait) X(MPI_Waitall)    \
  X(MPI_Waitany) X(MPI_Start) X(MPI_Startall) X(MPI_Allreduce) X(MPI_Barrier) X(MPI_Bcast)        \
  X(MPI_Test) X(MPI_Testany) X(MPI_Iprobe) X(MPI_Put) X(MPI_Get) X(MPI_Win_flush)
// clang-format on

constexpr bool is_frequent(tape::Call call) {
#define RANKTAPE_IS_CALL(name) call == tape::Call::name ||
  return RANKTAPE_FREQUENT_CALLS(RANKTAPE_IS_CALL) false;
}

// GCC ignores `flatten` on the definition if it has seen a use before that.
template <tape::Call Name>
[[gnu::flatten]] int intercept_frequent(MpiFunction& function, Word* arguments, uint64_t site);

// Notes that OpenSHMEM has initialized or finalized MPI, which it does by no call of the interface.
void meet_mpi();

}  // namespace ranktape::preload
