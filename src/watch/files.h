// The files under a process's memory, which only its own host can look at.
#pragma once

#include "tape/observation.h"
#include "tape/reader.h"

namespace ranktape::watch {

// Fills in the file under the fault address, and the room that is left for shared memory.
void describe_files(const tape::Tape& ending, tape::ProcessView& view);

}  // namespace ranktape::watch
