// Pending requests. Nothing here locks, and nothing allocates while the tape has room.
//
// Requests that do not fit into the tape are kept in private memory, so that their messages are still
// counted when they complete. The tape reports them as lost for only as long as they are there.
#pragma once

#include "probe/core/recorder.h"

namespace ranktape::probe {

bool start_requests();

// A request that one thread is waiting for, testing or changing. Until it lets go, the library may
// already have given the handle to another thread, for a new request.
struct HeldRequest {
  uint32_t held;
  int32_t position;  // in the caller's array
  HeldRequest* next;
  tape::Comm* comm;
  tape::Request* entry;
};

// Something other than a call on the whole array has changed a request that is marked with Request::kInArray.
extern constinit bool is_request_array_stale;

void add_request(uint64_t handle, const tape::Operation& operation, tape::Comm* comm, uint8_t flags,
                 uint32_t stack_of);
// Null if the request was not recorded.
HeldRequest* hold_request(uint64_t handle);
void let_go(HeldRequest& request);
void remove_request(HeldRequest& request);

// For a communicator whose entry has moved.
void repoint_requests(const tape::Comm* from, tape::Comm* to);

}  // namespace ranktape::probe
