#pragma once

#include "report/wording/writer.h"

namespace ranktape::report {

// Ends a sentence about a wait with whom it is for, and adds what the counts say.
void word(Writer& out, const diagnose::FarMessage& message);

}  // namespace ranktape::report
