// Writing events. All of it is signal-safe, but a handler may use only the shared and the rare ring.
#pragma once

#include "probe/core/packed_fields.h"
#include "probe/core/threads.h"
#include "probe/tables/lock_free.h"

namespace ranktape::probe {

// An event in whole words, for the reason that packed_fields.h gives.
struct PackedEvent {
  uint64_t time;
  uint64_t kind;
  uint64_t peer_and_tag;
  std::array<uint64_t, 4> values;
};

constexpr uint64_t packed(tape::EventType type, tape::Layer layer, tape::Call call) {
  return static_cast<uint64_t>(type) | static_cast<uint64_t>(layer) << 8 | static_cast<uint64_t>(call) << 16;
}

// An event without a time gets the present one.
[[gnu::always_inline]] inline PackedEvent packed(const tape::Event& event) {
  return {event.time != 0 ? event.time : now(), packed(event.type, event.layer, event.call),
          paired(event.peer, event.tag), event.values};
}

// On the hot path each store counts: it queues behind those of the last message, which miss the cache.
[[gnu::always_inline]] inline void write_event(tape::Event& slot, uint64_t number, int32_t tid,
                                               const PackedEvent& event) {
  static_assert(offsetof(tape::Event, tid) == 16);
  this_thread.latest = event.time;
  publish_by(slot, number, [&] {
    auto* words = reinterpret_cast<AnyWord*>(&slot);
    tape::store_relaxed(slot.time, event.time);
    __atomic_store_n(words + 2, static_cast<uint32_t>(tid) | event.kind << 32, __ATOMIC_RELAXED);
    __atomic_store_n(words + 3, event.peer_and_tag, __ATOMIC_RELAXED);
#pragma GCC unroll 4
    for (size_t i = 0; i < event.values.size(); i++) tape::store_relaxed(slot.values[i], event.values[i]);
  });
}

[[gnu::noinline, gnu::cold]] inline void emit_shared(Ring& ring, const PackedEvent& event) {
  const uint64_t number = __atomic_add_fetch(&ring.written, 1, __ATOMIC_RELAXED);
  write_event(ring.events[(number - 1) & (ring.count - 1)], number, thread_id(), event);
}

// `own` is the calling thread's ring, or null. A frequent call checks that once for all its events.
[[gnu::always_inline]] inline void emit(Ring* own, const PackedEvent& event) {
  if (own == nullptr) [[unlikely]]
    return emit_shared(recorder.tape.shared_ring, PackedEvent(event));
  // A store that misses the cache holds up the message's own, which come after it.
  constexpr size_t kLookAhead = 8;
  tape::Event* slot = own->next;
  if (slot == own->end) [[unlikely]]
    slot = own->events;
  own->next = slot + 1;
  __builtin_prefetch(slot + kLookAhead, 1);
  write_event(*slot, ++own->written, this_thread.tid, event);
}

[[gnu::always_inline]] inline void emit(const tape::Event& event) { emit(this_thread.ring, packed(event)); }

// For events that messages must never push out.
inline void emit_rare(const tape::Event& event) { emit_shared(recorder.tape.rare_ring, packed(event)); }

}  // namespace ranktape::probe
