// Records a defect of the thread's current call.
#pragma once

#include "probe/tables/incidents.h"

namespace ranktape::preload {

// A call that has a part in the defect.
struct OtherCall {
  uint64_t site = 0;
  tape::Call call = tape::Call::none;
};

[[gnu::noinline, gnu::cold]] inline void note_misuse(tape::Misuse misuse, uint64_t comm, OtherCall other = {},
                                                     uint64_t first = 0, uint64_t second = 0) {
  const probe::KeepErrno keep_errno;
  const auto what = static_cast<uint64_t>(misuse);
  // A wait explains a hang only by its envelope.
  const uint64_t variety = misuse == tape::Misuse::idle_wait ? mix(first + comm, second) : what;
  probe::note_incident({.caller = other.site,
                        .values = {what | static_cast<uint64_t>(other.call) << 8, comm, first, second},
                        .kind = tape::IncidentKind::misuse,
                        .layer = tape::Layer::mpi},
                       "", variety);
}

}  // namespace ranktape::preload
