// The entries of a tape's ring buffers of events.
#pragma once

#include "tape/format/transport.h"
#include "tape/terms/events.h"

namespace ranktape::tape {

struct Event {
  uint64_t number;  // from 1, within its ring. Zero in one that was a cell
  uint64_t time;
  int32_t tid;
  EventType type;
  Layer layer;
  Call call;
  int32_t peer = kNoPeer;
  int32_t tag = kNoTag;
  std::array<uint64_t, 4> values;
};

// The events that a process's rings have overwritten.
struct Overwritten {
  uint64_t count;       // an estimate
  uint64_t whole_from;  // no event after this time is missing
};

}  // namespace ranktape::tape
