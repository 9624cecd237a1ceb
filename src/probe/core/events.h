// Writing events. All of it is signal-safe, but a handler may use only the shared and the rare ring.
#pragma once

#include "probe/core/blocks.h"
#include "probe/core/packed_fields.h"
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

[[gnu::noinline, gnu::cold]] inline void emit_shared(Ring& ring, const PackedEvent& event) {
  static_assert(offsetof(tape::Event, tid) == 16);
  const uint64_t number = __atomic_add_fetch(&ring.written, 1, __ATOMIC_RELAXED);
  tape::Event& slot = ring.events[(number - 1) & (ring.count - 1)];
  publish_by(slot, number, [&] {
    auto* words = reinterpret_cast<AnyWord*>(&slot);
    tape::store_relaxed(slot.time, event.time);
    __atomic_store_n(words + 2, static_cast<uint32_t>(thread_id()) | event.kind << 32, __ATOMIC_RELAXED);
    __atomic_store_n(words + 3, event.peer_and_tag, __ATOMIC_RELAXED);
    for (size_t i = 0; i < event.values.size(); i++) tape::store_relaxed(slot.values[i], event.values[i]);
  });
}

// Gives the first of its two cells, or null if the thread has no block.
[[gnu::always_inline]] inline tape::Cell* emit(const PackedEvent& event) {
  using tape::Cell, tape::CellKind;
  if (this_thread.cells_end - this_thread.cell < 2) [[unlikely]] {
    if (!has_block()) return emit_shared(recorder.tape.shared_ring, PackedEvent(event)), nullptr;
    take_next_block();
  }
  Cell& first = write_cell(Cell::head_of(CellKind::event, 0, static_cast<uint32_t>(event.kind)), event.time,
                           event.peer_and_tag, event.values[0]);
  write_cell(Cell::head_of(CellKind::event_rest), event.values[1], event.values[2], event.values[3]);
  return &first;
}

// Adds its return to the event of a call's entry. False if that has been overwritten, or the call took too
// long.
inline bool fold_return(tape::Cell* entry, uint64_t since, uint64_t left, uint64_t third_value,
                        tape::DatatypeId datatype) {
  const uint64_t span = left - since + 1;
  if (entry == nullptr || entry[0].words[0] != since || entry[0].kind() != tape::CellKind::event ||
      span > UINT32_MAX)
    return false;
  if (third_value != 0) tape::store_relaxed(entry[1].words[1], third_value);
  tape::store(entry[1].head,
              tape::Cell::head_of(tape::CellKind::event_rest, datatype, static_cast<uint32_t>(span)));
  return true;
}

[[gnu::always_inline]] inline void emit(const tape::Event& event) { emit(packed(event)); }

// For events that messages must never push out.
inline void emit_rare(const tape::Event& event) { emit_shared(recorder.tape.rare_ring, packed(event)); }

}  // namespace ranktape::probe
