// Tells the program's own code from the libraries that it uses.
#pragma once

#include "job/model/job.h"

namespace ranktape::job {

// Sets `is_own` in the frames of one stack, innermost first. `program` is the path of the executable, and
// `named` has the paths that the user has declared to be the program's.
void mark_own_frames(std::span<stacks::Frame> frames, std::string_view program,
                     std::span<const std::string> named);

}  // namespace ranktape::job
