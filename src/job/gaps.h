// What a recording does not show: ranks that are missing or were last seen long ago, and tables that
// overflowed.
#pragma once

#include "job/model.h"

namespace ranktape::job {

// Marks the ranks concerned, and adds notes. `has_trouble` says that a note explains missing ranks already.
void note_gaps(Job& job, World& world, bool has_trouble);

}  // namespace ranktape::job
