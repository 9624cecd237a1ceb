// UCT, verbs and libfabric are called through tables of functions, from inline code in their headers. The
// recorder replaces entries of those tables where they are, since providers compare, free and swap tables.
//
// Each function that is replaced gets a stand-in of its own, which knows it. So a stand-in needs no lookup,
// and works in a copy of its table, for an object that was never recorded, and in a forked child.
#pragma once

#include <algorithm>
#include <utility>

#include "preload/hook/detour.h"
#include "probe/core/threads.h"
#include "probe/tables/lock_free.h"

namespace ranktape::preload {

struct TableCaller {
  uint64_t return_address;
  uint64_t frame;  // the caller's stack pointer
  const uint64_t* frame_pointer;

  // Of the function into which this is inlined.
  [[gnu::always_inline]] static TableCaller here() {
    return {RANKTAPE_CALLER, RANKTAPE_FRAME,
            *static_cast<const uint64_t* const*>(__builtin_frame_address(0))};
  }

  // Of the wrapper that has jumped to the function into which this is inlined. A wrapper that read the frame
  // pointer itself would have to set up a frame.
  [[gnu::always_inline]] static TableCaller of_detour() {
    return {detoured.caller.site, detoured.caller.frame, here().frame_pointer};
  }

  // Unoptimized code does not inline the header's function, so the return address would point into the
  // header. Such a caller is recognized by its small frame, of at most `words`, which holds the first
  // argument. The call site is then taken from one frame further out.
  uint64_t site(const void* argument, size_t words = 8) const {
    if (!tape::processor::kHasVariablesBelowFramePointer) return return_address;
    const auto* first = reinterpret_cast<const uint64_t*>(frame);
    if (word(frame_pointer) - frame > words * sizeof *first || word(frame_pointer) % sizeof *first != 0)
      return return_address;
    const bool is_chained =
        frame_pointer[0] > word(frame_pointer) && probe::is_on_own_stack(frame_pointer[0]);
    return is_chained && std::find(first, first + words, word(argument)) != first + words ? frame_pointer[1]
                                                                                          : return_address;
  }
};

// A wrapper of a frequent call is not given its TableCaller, which it seldom needs. It is always inlined, and
// leaves what is rare to a detour.
struct InlinedWrapper {};

template <auto kWrapper, size_t kCount, typename Result, typename... Arguments>
class StandIns {
 public:
  using Function = Result (*)(Arguments...);

  template <size_t... Index>
  static Function for_function(Function function, std::index_sequence<Index...> /*all*/) {
    constexpr std::array<Function, kCount> kAll = {stand_in<Index>...};
    if (std::find(kAll.begin(), kAll.end(), function) != kAll.end()) return function;
    for (size_t i = 0; i < kCount; i++)
      if (probe::claim<Function>(originals[i], nullptr, function) || originals[i] == function) return kAll[i];
    return nullptr;
  }

 private:
  template <size_t Index>
  static Result stand_in(Arguments... arguments) {
    if constexpr (std::is_base_of_v<InlinedWrapper, decltype(kWrapper)>) {
      return kWrapper(originals[Index], arguments...);
    } else {
      return kWrapper(originals[Index], TableCaller::here(), arguments...);
    }
  }

  static inline constinit std::array<Function, kCount> originals{};
};

// Makes `entry` call kWrapper(the function that it had, a TableCaller, the arguments...). Patching it again
// is harmless. False if kWrapper stands in for kCount other functions already; the entry is then left alone.
template <auto kWrapper, size_t kCount = 4, typename Result, typename... Arguments>
bool patch_entry(Result (*&entry)(Arguments...)) {
  const auto function = tape::load(entry);
  if (function == nullptr) return true;
  const auto stand_in = StandIns<kWrapper, kCount, Result, Arguments...>::for_function(
      function, std::make_index_sequence<kCount>());
  if (stand_in != nullptr && stand_in != function) tape::store(entry, stand_in);
  return stand_in != nullptr;
}

}  // namespace ranktape::preload
