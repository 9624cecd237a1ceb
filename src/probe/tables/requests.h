// Pending requests. Nothing here locks, and nothing allocates while the tape has room.
//
// Requests that do not fit into the tape are kept in private memory, so that their messages are still
// counted when they complete. The tape reports them as lost for only as long as they are there.
#pragma once

#include "probe/core/recorder.h"

namespace ranktape::probe {

bool start_requests();
// The handles of two requests differ above this many bits, as a rule. Call this before the first request.
void set_handle_spacing(uint32_t bits);

// The call that made a request.
struct RequestOrigin {
  tape::Comm* comm;
  uint64_t frame;
  uint32_t descriptor;  // its id, or zero
  uint32_t partitions;  // of a partitioned send, or zero
  uint64_t stamp;       // of that descriptor, or zero
};

// The private side of a request. A thread holds it while it waits for, tests or changes the request. Until it
// lets go, the library may already have given the handle to another thread, for a new request.
struct alignas(64) HeldRequest {
  static constexpr uint64_t kHeld = uint64_t{1} << 63;

  uint64_t key;  // the handle, perhaps with kHeld. Zero while the slot is free
  tape::Request* entry;
  HeldRequest* next;
  int32_t position;  // in the caller's array
  bool is_spilled;
  // It outlasts the request, so that the next one in the slot need not store what is the same. Whoever
  // changes the entry's site, flags or mark clears the stamp.
  RequestOrigin origin;

  uint64_t handle() const { return key & ~kHeld; }
};

// Something other than a call on the whole array has changed a request that is marked with Request::kInArray.
extern constinit bool is_request_array_stale;

void add_request(uint64_t handle, const tape::Operation& operation, uint8_t flags,
                 const RequestOrigin& origin);

// The same, for a request whose slot last held one with this stamp. Otherwise it returns false.
bool repeat_request(uint64_t handle, const tape::Operation& operation, uint64_t stamp);

// Null if the request was not recorded.
HeldRequest* hold_request(uint64_t handle);
// The same without holding it, for what many threads may do to a request at once. It may be held meanwhile.
HeldRequest* find_request(uint64_t handle);
inline void let_go(HeldRequest& request) { tape::store(request.key, request.handle()); }
void remove_request(HeldRequest& request);

// For a communicator whose entry has moved.
void repoint_requests(const tape::Comm* from, tape::Comm* to);

}  // namespace ranktape::probe
