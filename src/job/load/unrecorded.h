// A process that had no recorder, as its environment and its stacks show it.
#pragma once

#include "job/load/assembly.h"

namespace ranktape::job {

// `time` is since the epoch. The caller adds binaries and stacks to the view.
LoneProcess unrecorded_process(int32_t pid, std::string_view command,
                               std::span<const std::string> environment, uint64_t time);

// Finds the call of MPI or OpenSHMEM that each such rank is in.
void name_calls(Job& job);

}  // namespace ranktape::job
