// The file behind the tape, in the job's directory on this host.
#pragma once

#include "probe/core/recorder.h"
#include "probe/core/system.h"

namespace ranktape::probe {

// Maps a new tape, which the watcher cannot see yet, and gives its directory in `tapes`.
bool create_tape(const Path& recording, Path& tapes, Trouble& trouble);
bool publish_tape(Trouble& trouble);
void discard_tape(const Path& tapes);

// Copies memory that may be unmapped into the tape, without a fault. Signal-safe.
bool copy_into_tape(void* to, uint64_t from, size_t bytes);

// Gives up the one descriptor that the recorder holds. It is opened again when needed. Signal-safe.
void close_tape_descriptor();

}  // namespace ranktape::probe
