// Notices two threads in collectives of one communicator, which MPI forbids. Nothing here locks or allocates.
#pragma once

#include "probe/core/recorder.h"

namespace ranktape::probe {

// For the calling thread's entry, as it enters a collective.
[[gnu::noinline]] void check_collective_is_alone(const tape::Thread& thread);

}  // namespace ranktape::probe
