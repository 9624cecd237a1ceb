// Arguments that the standard forbids, and that a library may accept all the same.
#pragma once

#include "preload/mpi/call.h"

namespace ranktape::preload {

// For a call that has succeeded on the general path, as the first from each place does.
[[gnu::noinline]] void check_arguments(MpiCall call);

}  // namespace ranktape::preload
