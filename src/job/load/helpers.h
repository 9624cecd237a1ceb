// Tells the ranks of a job from the other recorded processes, which have the launcher's variables too: tools
// that a rank or its wrapper runs, and programs with an MPI of their own that a rank starts.
#pragma once

#include "job/model/job.h"

namespace ranktape::job {

// Drops the tools, and marks as nested what is worth keeping. `processes` are in the order of their starts.
void set_helpers_apart(std::vector<Rank*>& processes);

}  // namespace ranktape::job
