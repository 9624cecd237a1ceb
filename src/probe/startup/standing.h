// Whether a process that has no communication library is a rank. A rank's wrappers and its children have its
// variables too.
#pragma once

#include "tape/terms/process.h"

namespace ranktape::probe {

tape::Standing own_standing();

}  // namespace ranktape::probe
