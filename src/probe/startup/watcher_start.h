#pragma once

#include "probe/core/recorder.h"
#include "probe/core/system.h"

namespace ranktape::probe {

// Starts this host's watcher, unless one holds the lock in `tapes` already.
bool start_watcher(const Path& recording, const Path& tapes, Trouble& trouble);

// Where libranktape.so was loaded from.
const char* own_library_path();

}  // namespace ranktape::probe
