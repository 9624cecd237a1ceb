// The names of events and the meaning of their values.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "tape/format.h"

namespace ranktape::tape {

enum class ValueKind : uint8_t {
  unused,
  count,      // left out where zero
  size,       // left out where kNoSize
  status,     // signed, and left out where zero
  address,    // or any other handle; left out where zero
  site,       // a return address
  comm,       // a Comm's id
  text,       // a Text
  signal,     // its number
  peer_uuid,  // of a UCP worker, whose rank is the event's peer
  endpoint,   // its handle; the rank at its other end is the event's peer
  segment,    // a Segment's identity, whose owner is the event's peer
  queue_state,
  rights,
  completion,  // a Status, left out for a success

};

struct ValueInfo {
  std::string_view name;
  ValueKind kind = ValueKind::unused;
};

struct EventInfo {
  std::string_view name;  // empty for a type that this version does not know
  std::array<ValueInfo, 4> values;
};

EventInfo info(EventType type);
std::string_view name(Layer layer);
std::string name(Status status);
std::string_view name(QueueState state);
std::string rights_text(uint64_t rights);

}  // namespace ranktape::tape
