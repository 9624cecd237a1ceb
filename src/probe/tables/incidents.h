// What went wrong without ending the process, and recent remote accesses. Nothing here locks or allocates.
#pragma once

#include <string_view>

#include "probe/core/recorder.h"

namespace ranktape::probe {

bool start_incidents();

// `incident` needs its kind, layer, caller and values. Incidents of the same kind, place and `variety` share
// an entry. Returns it for the first of them, and null for the others. Signal-safe.
[[gnu::noinline]] tape::Incident* note_incident(tape::Incident incident, std::string_view text,
                                                uint64_t variety = 0);

// Replaces the access that had the same `key`, or else an old one. An access with kFurthest replaces that one
// only if it reaches a higher address.
void note_access(uint64_t key, const tape::Access& access, uint64_t unit = 1);

}  // namespace ranktape::probe
