#pragma once

#include "report/wording/writer.h"

namespace ranktape::report {

// For a hang that --strict has brought about: says how.
void add_strictness(Writer& out);

}  // namespace ranktape::report
