// What a recording does not show: ranks that are missing or were last seen long ago, and tables that
// overflowed.
#pragma once

#include "job/model/job.h"

namespace ranktape::job {

// Marks the ranks concerned, and adds notes.
void note_gaps(Job& job, World& world);
// `has_trouble` says that another note already explains why they are missing.
void note_missing_ranks(Job& job, const World& world, bool has_trouble);

}  // namespace ranktape::job
