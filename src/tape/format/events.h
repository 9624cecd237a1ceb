// The entries of the rings.
#pragma once

#include "tape/format/transport.h"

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
};

// Of these, the third value numbers a message in its channel, or a collective.
constexpr bool is_numbered(EventType type) {
  return (type >= EventType::call_begin && type <= EventType::transfer_match) ||
         type == EventType::transfer_start;
}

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
