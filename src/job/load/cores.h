// The process in a core dump: its tape, if it was recorded, and in any case its stacks and its signal.
#pragma once

#include "job/load/assembly.h"

namespace ranktape::job {

// `name` is for messages, and `time` is when the core was written. Throws UserError.
void add_core(Assembly& assembly, const std::string& name, tape::Descriptor file, uint64_t time,
              const stacks::Search& search);

}  // namespace ranktape::job
