// How many collectives have been entered on each communicator by each call path, since the start.
#pragma once

#include "probe/core/recorder.h"

namespace ranktape::probe {

bool start_collective_counts();

// The count that a collective like this one adds to. It is valid until the communicator is freed, and is
// outside the tape if that has no room.
uint64_t& count_of_collectives(const tape::Comm& comm, const tape::Collective& collective);

// They stay in the tape until their entries are needed.
void release_collective_counts(const tape::Comm& comm);

}  // namespace ranktape::probe
