// Whatever the user gives a reading command: a recording, a bundle, cores, or cores with one of the others.
#pragma once

#include "job/load/assembly.h"

namespace ranktape::job {

// `symbols` must outlive the job. Throws UserError.
Job read_input(std::span<const std::string> paths, stacks::Symbols& symbols, Depth depth,
               const Progress& progress = {});

}  // namespace ranktape::job
