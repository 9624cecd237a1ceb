// How many collectives have been entered on each communicator by each call path and with which arguments,
// since the start.
#pragma once

#include "probe/core/recorder.h"

namespace ranktape::probe {

bool start_collective_counts();

// The entry that a collective like this one adds to. It is valid until the communicator is freed, and is
// outside the tape if that has no room.
[[gnu::noinline]] tape::CollectiveCount& count_of_collectives(const tape::Comm& comm,
                                                              const tape::Collective& collective,
                                                              tape::DatatypeId datatype);

// `times` is 1, or its negative to take a collective back. A mixed entry needs both of these.
inline void add_collective(tape::CollectiveCount& entry, uint64_t order, uint64_t times = 1) {
  entry.count += times;
  entry.order_sum += order * times;
}
void add_shape(tape::CollectiveCount& entry, const tape::Collective& collective, uint64_t times = 1);

// They stay in the tape until their entries are needed.
void release_collective_counts(const tape::Comm& comm);

}  // namespace ranktape::probe
