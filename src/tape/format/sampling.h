// What the watcher and the recorder's thread both go by when they take a stack.
#pragma once

#include <span>

#include "tape/format/tape.h"

namespace ranktape::tape {

// Whether a thread is in a recorded call, and in none that may be running code of the program. MPI and the
// libraries below it repeat an interrupted system call, so such a thread can be interrupted at any moment.
inline bool runs_only_library(std::span<const Thread> threads, std::span<const CallDescriptor> descriptors,
                              const Process& process, int32_t tid) {
  if (process.phase == Phase::finalizing && process.finalize_callbacks != 0) return false;
  for (const Thread& thread : threads)
    if (thread.tid == static_cast<uint64_t>(tid))
      return thread.inside != 0 && thread.nested == 0 &&
             (current_call(thread, descriptors).flags & Operation::kUserReduction) == 0;
  return false;
}

}  // namespace ranktape::tape
