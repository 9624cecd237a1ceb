// Writing events. All of it is signal-safe, but a handler may use only the shared and the rare ring.
#pragma once

#include "probe/tables.h"
#include "probe/threads.h"

namespace ranktape::probe {

[[gnu::always_inline]] inline void write_event(tape::Event& slot, uint64_t number, const tape::Event& event) {
  const uint64_t time = event.time != 0 ? event.time : now();
  this_thread.latest = time;
  const int32_t tid = thread_id();
  publish_by(slot, number, [&] {
    using E = tape::Event;
    tape::store_relaxed(slot.time, time);
    tape::store_relaxed(slot.tid, tid);
    copy_fields<&E::type, &E::layer, &E::call, &E::peer, &E::tag>(slot, event);
#pragma GCC unroll 4
    for (size_t i = 0; i < event.values.size(); i++) tape::store_relaxed(slot.values[i], event.values[i]);
  });
}

[[gnu::noinline]] inline void emit(Ring& shared, const tape::Event& event) {
  const uint64_t number = __atomic_add_fetch(&shared.written, 1, __ATOMIC_RELAXED);
  write_event(shared.events[(number - 1) & (shared.count - 1)], number, event);
}

[[gnu::always_inline]] inline void emit(const tape::Event& event) {
  // A store that misses the cache holds up the message's own, which come after it.
  constexpr size_t kLookAhead = 8;
  Ring* ring = this_thread.ring;
  if (ring == nullptr) [[unlikely]]
    return emit(recorder.tape.shared_ring, tape::Event(event));
  tape::Event& slot = ring->events[ring->next];
  ring->next = ring->next + 1 != ring->count ? ring->next + 1 : 0;
  __builtin_prefetch(&slot + kLookAhead, 1);
  write_event(slot, ++ring->written, event);
}

// For events that messages must never push out.
inline void emit_rare(const tape::Event& event) { emit(recorder.tape.rare_ring, event); }

}  // namespace ranktape::probe
