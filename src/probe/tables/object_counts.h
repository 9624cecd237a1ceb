// How many objects each site has made, and how many of those have been freed. Nothing here locks or
// allocates.
#pragma once

#include "probe/core/recorder.h"

namespace ranktape::probe {

bool start_object_counts();

// The entry for objects like `first`, or null if there is no room.
tape::ObjectCount* count_of_objects(const tape::ObjectCount& first);

}  // namespace ranktape::probe
