// Follows the epochs of each window, and notes the calls that they do not allow.
#pragma once

#include "preload/mpi/call.h"

namespace ranktape::preload {

// For a remote access. Says whether an epoch covers it.
[[gnu::noinline]] bool check_access(tape::Comm& window, const tape::Operation& access);

// For any call on a window, before the real function and once that has succeeded.
[[gnu::noinline]] void check_epochs(MpiCall call);
[[gnu::noinline]] void change_epochs(MpiCall call);

// For the windows that are left when MPI is finalized.
void check_last_epochs();

}  // namespace ranktape::preload
