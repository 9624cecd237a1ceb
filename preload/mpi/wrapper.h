#pragma once

#include <array>
#include <utility>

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
  Word direct = 1;  // the same if no tool or --strict is in the way. It is never null, as `real` is until it
                    // is resolved
};

constexpr size_t room_for_arguments(tape::Call call) {
  const size_t arity = tape::info(call).arguments.size();
  return arity <= 6 ? 6 : arity <= 8 ? 8 : kMostArguments;
}

// Records one MPI call around the real function. `arguments` has room_for_arguments().
int intercept(MpiFunction& function, Word* arguments, Caller caller);

// clang-format off
#define RANKTAPE_FREQUENT_CALLS(X)                                                                \
  X(MPI_Send) X(MPI_Recv) X(MPI_Isend) X(MPI_Irecv) X(MPI_Sendrecv) X(MPI_Wait) X(MPI_Waitall)    \
  X(MPI_Waitany) X(MPI_Start) X(MPI_Startall) X(MPI_Allreduce) X(MPI_Barrier) X(MPI_Bcast)        \
  X(MPI_Test) X(MPI_Testany) X(MPI_Iprobe) X(MPI_Put) X(MPI_Get) X(MPI_Win_flush)              \
  X(MPI_Ssend) X(MPI_Reduce) X(MPI_Accumulate) X(MPI_Waitsome)
// clang-format on

constexpr bool is_frequent(tape::Call call) {
#define RANKTAPE_IS_CALL(name) call == tape::Call::name ||
  return RANKTAPE_FREQUENT_CALLS(RANKTAPE_IS_CALL) false;
}

// GCC ignores `flatten` on the definition if it has seen a use before that.
template <tape::Call Name>
[[gnu::flatten, gnu::noinline]] int intercept_frequent(MpiFunction& function, Word* arguments, Caller caller);

template <tape::Call Name, size_t kCount>
int invoke(void* real, const std::array<Word, kCount>& arguments) {
  return [&]<size_t... kAll>(std::index_sequence<kAll...>) {
    return reinterpret_cast<int (*)(decltype(kAll)...)>(real)(arguments[kAll]...);
  }
  (std::make_index_sequence<tape::info(Name).arguments.size()>());
}

// Notes that OpenSHMEM has initialized or finalized MPI, which it does by no call of the interface.
void meet_mpi();

}  // namespace ranktape::preload
