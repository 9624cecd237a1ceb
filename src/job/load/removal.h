// Removes a recording, and nothing else.
#pragma once

#include "job/load/inventory.h"

namespace ranktape::job {

// Removes the files that were found, and then the directory if it is empty and `with_directory`. Gives zero,
// or the reason why a file is left.
int remove_recording(const StoredRecording& recording, bool with_directory);

}  // namespace ranktape::job
