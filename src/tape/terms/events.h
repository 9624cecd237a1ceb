// The names of events and the meaning of their values.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "tape/terms/calls.h"
#include "tape/terms/transport.h"

namespace ranktape::tape {

// events.cpp says what the values of each type mean.
enum class EventType : uint8_t {
  none,
  call_begin,
  call_end,
  transfer_match,
  worker_create,
  worker_destroy,
  endpoint_create,
  endpoint_close,
  segment_map,
  segment_unmap,
  mkey_register,
  mkey_deregister,
  mkey_unpack,
  mkey_release,
  flush_begin,
  flush_end,
  library_load,
  library_unload,
  signal_receive,
  process_start,
  process_abort,
  process_exit,
  context_create,
  context_destroy,
  components_list,
  resources_list,
  interface_open,
  interface_close,
  lane_create,
  lane_close,
  endpoint_error,
  segment_truncate,
  segment_remove,
  transfer_send,
  transfer_receive,
  transfer_put,
  transfer_get,
  transfer_atomic,
  log_line,
  call_failure,
  fence_begin,
  pmix_finalize,
  fault_inject,
  device_open,
  device_close,
  port_query,
  domain_create,
  domain_destroy,
  queue_create,
  queue_destroy,
  pair_create,
  pair_change,
  connection_step,
  connection_event,
  async_event,
  region_register,
  region_deregister,
  post_send,
  post_receive,
  post_write,
  post_read,
  post_atomic,
  completion,
  transfer_start,
  worker_arm,
  worker_signal,
  handler_set,
  queue_arm,
  queue_event,
  event_acknowledge,
  sleep_begin,
  sleep_end,
  fabric_domain,
  fabric_send,
  fabric_receive,
  fabric_completion,
  fabric_count,
  fabric_log,
  transfer_access,
};

// In events of these types, the third value is the number of a message in its channel, or of a collective on
// its communicator.
constexpr bool is_numbered(EventType type) {
  return type == EventType::call_begin || type == EventType::call_end || type == EventType::transfer_match ||
         type == EventType::transfer_start;
}

// In a process that tracks its use of MPI, the fourth value of these events has no name, and holds:
// - call_end of a wait for all: how many requests are still open
// - any other call_end, and transfer_start: the datatype
// - transfer_match: the datatype in its upper half. In the lower, which call has posted the receive, counted
//   back from 1 for the latest that has begun, or zero if that is not known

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
// "FI_ECONNREFUSED"
std::string fabric_error_name(int32_t error);
std::string rights_text(uint64_t rights);

}  // namespace ranktape::tape
