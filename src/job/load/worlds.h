// Which process is which rank of which world.
#pragma once

#include "job/model/job.h"

namespace ranktape::job {

// Numbers the processes and sorts them into worlds. Processes that only ran beside a rank are dropped.
std::vector<World> form_worlds(std::vector<Rank> processes);

}  // namespace ranktape::job
