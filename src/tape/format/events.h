// The entries of the rings.
#pragma once

#include "tape/format/transport.h"
#include "tape/terms/events.h"

namespace ranktape::tape {

struct Event {
  uint64_t number;  // from 1, within its ring
  uint64_t time;
  int32_t tid;
  EventType type;
  Layer layer;
  Call call;
  int32_t peer = kNoPeer;
  int32_t tag = kNoTag;
  std::array<uint64_t, 4> values;
};

// What a process's rings have lost.
struct Overwritten {
  uint64_t count;
  uint64_t whole_from;  // no later event is missing
};

}  // namespace ranktape::tape
