// Writing events. All of it is signal-safe, but a handler may use only the shared and the rare ring.
#pragma once

#include "probe/tables.h"
#include "probe/threads.h"

namespace ranktape::probe {

// Two halves of a word, in their order in memory.
constexpr uint64_t paired(int32_t first, uint64_t second) {
  static_assert(std::endian::native == std::endian::little);
  return static_cast<uint32_t>(first) | second << 32;
}

// On the hot path each store counts: it queues behind those of the last message, which miss the cache.
[[gnu::always_inline]] inline void write_event(tape::Event& slot, uint64_t number, int32_t tid,
                                               const tape::Event& event) {
  static_assert(offsetof(tape::Event, tid) == 16);
  using Word [[gnu::may_alias]] = uint64_t;
  const uint64_t time = event.time != 0 ? event.time : now();
  this_thread.latest = time;
  publish_by(slot, number, [&] {
    auto* words = reinterpret_cast<Word*>(&slot);
    const uint64_t kind = static_cast<uint64_t>(event.type) | static_cast<uint64_t>(event.layer) << 8 |
                          static_cast<uint64_t>(event.call) << 16;
    tape::store_relaxed(slot.time, time);
    __atomic_store_n(words + 2, paired(tid, kind), __ATOMIC_RELAXED);
    __atomic_store_n(words + 3, paired(event.peer, static_cast<uint32_t>(event.tag)), __ATOMIC_RELAXED);
#pragma GCC unroll 4
    for (size_t i = 0; i < event.values.size(); i++) tape::store_relaxed(slot.values[i], event.values[i]);
  });
}

[[gnu::noinline, gnu::cold]] inline void emit(Ring& shared, const tape::Event& event) {
  const uint64_t number = __atomic_add_fetch(&shared.written, 1, __ATOMIC_RELAXED);
  write_event(shared.events[(number - 1) & (shared.count - 1)], number, thread_id(), event);
}

// Into a ring that only the calling thread writes.
[[gnu::always_inline]] inline void emit_own(Ring& ring, const tape::Event& event) {
  // A store that misses the cache holds up the message's own, which come after it.
  constexpr size_t kLookAhead = 8;
  uint64_t index = ring.written - ring.lap;
  if (index == ring.count) [[unlikely]] {
    ring.lap = ring.written;
    index = 0;
  }
  tape::Event& slot = ring.events[index];
  __builtin_prefetch(&slot + kLookAhead, 1);
  write_event(slot, ++ring.written, this_thread.tid, event);
}

[[gnu::always_inline]] inline void emit(const tape::Event& event) {
  if (this_thread.ring == nullptr) [[unlikely]]
    return emit(recorder.tape.shared_ring, tape::Event(event));
  emit_own(*this_thread.ring, event);
}

// For events that messages must never push out.
inline void emit_rare(const tape::Event& event) { emit(recorder.tape.rare_ring, event); }

}  // namespace ranktape::probe
