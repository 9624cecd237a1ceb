// What threads write for each call: small cells, in blocks that each belong to one thread. A reader expands
// the cells to events.
#pragma once

#include <span>

#include "tape/format/messages.h"

namespace ranktape::tape {

// In a burst of calls the recorder does not read the clock for each. It then stores an odd time that is no
// later than the true one. Readings of the clock are even. Process::marks_estimates says whether this holds.
constexpr bool is_estimate(uint64_t ticks) { return (ticks & 1) != 0; }

// The calls that are made from one place, with one communicator, peer and datatype.
struct CallDescriptor {
  static constexpr unsigned kSlotBits = 12;
  static constexpr unsigned kIdBits = 24;

  uint64_t id;          // its slot in the table, and above that how often the slot has been used
  Operation operation;  // the latest of those calls
};

// The call that a thread is in, or else its last one.
inline const Operation& current_call(const Thread& thread, std::span<const CallDescriptor> descriptors) {
  const size_t slot = thread.descriptor - size_t{1};
  return slot < descriptors.size() ? descriptors[slot].operation : thread.call;
}

// The comments give what a cell's head holds beside its kind, and then its three words. Two values in one
// word are listed with the low half first.
enum class CellKind : uint8_t {
  none,
  event,       // type, layer and call; time; peer and tag; the first value
  event_rest,  // follows an `event`: datatype and span, if that is the entry to a call; its other three
               // values
  call,        // descriptor and tag; time; bytes and span; order
  wait,        // a call on requests: descriptor and tag; time; peer and span; communicator
  match,       // a receive has completed: its descriptor and tag; time; source and when it was posted; order
  // These are steps of UCP below a call, and have its time.
  transfer,         // type and bytes; the first, third and fourth value of that event
  flush_begun,      // nothing; endpoint; the peer's UUID; worker
  flush_done,       // the same, of a flush that completed at once
  fabric_transfer,  // like `transfer`, of libfabric
  requests_left,    // their number, after a wait for all that leaves some open
};

struct Cell {
  static constexpr uint32_t kNoBytes = UINT32_MAX;  // stands for kNoSize

  // Zero while the cell is unused. Writers store it last.
  static constexpr uint64_t head_of(CellKind kind, uint32_t subject = 0, uint32_t detail = 0) {
    return static_cast<uint64_t>(kind) | uint64_t{subject} << 8 | uint64_t{detail} << 32;
  }
  CellKind kind() const { return static_cast<CellKind>(head & 0xff); }
  uint32_t subject() const { return static_cast<uint32_t>(head) >> 8; }
  uint32_t detail() const { return static_cast<uint32_t>(head >> 32); }
  // One more than the ticks that a call took. Zero if it has not returned, or an event tells of its return.
  uint32_t span() const {
    return kind() == CellKind::event_rest ? detail() : static_cast<uint32_t>(words[1] >> 32);
  }

  uint64_t head;
  std::array<uint64_t, 3> words;
};

struct Block {
  uint64_t number;    // from 1, among all blocks of the tape
  uint64_t previous;  // the number of the thread's block before this one, or zero
  uint64_t time;      // when the thread took it
  uint64_t tid;
  std::array<Cell, 127> cells;
};

}  // namespace ranktape::tape
