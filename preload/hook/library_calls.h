// Calls of verbs and libfabric come from MPI and UCX as well as from the program.
#pragma once

#include "preload/hook/outer_call.h"
#include "probe/tables/modules.h"
#include "tape/terms/runtime.h"

namespace ranktape::preload {

// Whether MPI, UCX or the like made the call.
[[gnu::noinline]] inline bool is_of_library(uint64_t site) {
  // Each slot holds a site, shifted left, and the answer in its lowest bit.
  static constinit std::array<uint64_t, 64> known{};
  uint64_t& slot = known[(site * 0x9e3779b97f4a7c15) >> 58];
  uint64_t entry = tape::load(slot);
  if (entry >> 1 != site && probe::is_on())
    tape::store(slot, entry = site << 1 | (tape::is_runtime_library(probe::module_path_at(site)) ? 1 : 0));
  return entry == (site << 1 | 1);
}

// A library's call is never a thread's current one.
class LowLevelCall : public TransportCall {
 public:
  LowLevelCall(tape::Call call, uint64_t site)
      : TransportCall(call, site, probe::this_thread.outer_frame == 0 && !is_of_library(site)) {}
};

}  // namespace ranktape::preload
