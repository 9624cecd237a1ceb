// Writing events. All of it is signal-safe, but a handler may use only the shared and the rare ring.
#pragma once

#include "probe/tables.h"
#include "probe/threads.h"

namespace ranktape::probe {

inline void emit(Ring& ring, tape::Event event) {
  event.number = ring.shared ? __atomic_add_fetch(&ring.written, 1, __ATOMIC_RELAXED) : ++ring.written;
  if (event.time == 0) event.time = now();
  event.tid = thread_id();
  publish(ring.events[(event.number - 1) & ring.mask], event);
}

inline void emit(const tape::Event& event) {
  emit(this_thread.ring != nullptr ? *this_thread.ring : recorder.tape.shared_ring, event);
}

// For events that messages must never push out.
inline void emit_rare(const tape::Event& event) { emit(recorder.tape.rare_ring, event); }

}  // namespace ranktape::probe
