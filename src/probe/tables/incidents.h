// What went wrong without ending the process, and recent remote accesses. Nothing here locks or allocates.
#pragma once

#include <string_view>

#include "probe/core/recorder.h"

namespace ranktape::probe {

bool start_incidents();

// `incident` needs its kind, layer, caller and values. `variety` tells apart incidents of one kind and place.
// Gives the entry if this is the first such incident, and else null. Signal-safe.
[[gnu::noinline]] tape::Incident* note_incident(tape::Incident incident, std::string_view text,
                                                uint64_t variety = 0);

// Replaces the access that had the same `key`, or else an old one. With kFurthest, only if it goes further.
void note_access(uint64_t key, const tape::Access& access, uint64_t unit = 1);

}  // namespace ranktape::probe
