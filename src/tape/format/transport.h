// The objects below MPI, and what went wrong with them.
#pragma once

#include "tape/format/header.h"

namespace ranktape::tape {

// When and where a transport object was made, and when it was released.
struct Life {
  uint64_t created;
  uint64_t ended;
  uint64_t site;  // of the outermost recorded call
  Call call;
  Layer layer;
  uint8_t unused;
  uint32_t tid;
};

struct Worker {
  Life life;
  uint64_t handle;
  uint64_t uuid;
  uint64_t progress;
  uint64_t progresses_itself;  // nonzero if its provider needs no calls for that
};

// Of libfabric, a domain is a Worker. Each entry of an address vector is an Endpoint with a `peer_uuid`, and
// each endpoint of the process's own is one with a `uuid`.
//
// A queue pair of verbs is an Endpoint too. Its `worker` is then its protection domain.
struct Endpoint {
  static constexpr uint8_t kSharedReceives = 1;  // receives go to a shared queue, and are not counted
  static constexpr uint8_t kRetriesForever = 2;  // a send is retried until the peer posts a receive
  static constexpr uint8_t kReliable = 4;

  Life life;
  uint64_t handle;
  uint64_t worker;
  uint64_t peer_uuid;
  Text lanes;  // its transports and devices, as "posix/memory cma/memory"
  uint32_t unused;
  // The rest is only for endpoints that are connected in pairs.
  uint64_t uuid;
  uint64_t end_site;
  uint64_t post_time;  // of the oldest post that awaits its completion
  uint64_t post_site;
  uint32_t number;
  uint32_t peer_number;
  uint32_t unanswered;  // posts whose completion was asked for, and has not been polled
  uint32_t sends;       // posts that consume one of the peer's receives
  uint32_t receives;
  QueueState state;
  uint8_t rights;
  uint8_t flags;
  uint8_t spare;
  uint64_t send_queue;  // the handles of its completion queues
  uint64_t receive_queue;
  uint32_t received;  // completions of receives that the program has polled
  uint32_t padding;
};

struct Segment {
  Life life;
  uint64_t identity;  // equal in all processes of a host that map it
  uint64_t address;
  uint64_t bytes;
  SegmentKind kind;
  uint8_t of_peer;  // known to belong to another process
  std::array<char, 37> name;
  uint8_t went_with_key;  // it was detached when a remote key was released
  uint64_t end_site;
};

struct Mkey {
  Life life;
  uint64_t handle;
  uint64_t address;  // of a region of our own
  uint64_t bytes;
  uint64_t peer_uuid;  // of an unpacked remote key
  uint64_t end_site;
  uint64_t window;  // of a region that MPI_Win_attach added
  uint64_t domain;  // this and the rest are of verbs and the in-tree transport
  uint32_t key;
  uint8_t rights;
  std::array<uint8_t, 3> unused;
  uint32_t key_high;  // the keys of libfabric have 64 bits
  uint32_t padding;

  uint64_t whole_key() const { return uint64_t{key_high} << 32 | key; }
};

// A work request.
struct Post {
  uint64_t time;
  uint64_t site;
  uint64_t address;  // at the peer
  uint64_t bytes;
  uint32_t key;
  Opcode opcode;
  std::array<uint8_t, 3> unused;
};

// An endpoint's first failed completion. The flush errors that follow from it are not kept.
struct BadCompletion {
  uint64_t time;
  uint64_t site;  // of the outermost recorded call
  uint64_t endpoint;
  uint64_t peer_uuid;
  uint64_t request;  // its wr_id
  Status status;
  uint32_t vendor_error;
  Call call;
  Layer layer;
  uint8_t is_own;     // the program polled it, and not MPI or UCX
  uint32_t key_high;  // of the posts' key
  // The request that failed. If several share its wr_id, these are the oldest, the newest and the one that
  // reaches the highest address. All are empty if it was a receive.
  std::array<Post, 3> posts;
  int32_t error;  // of libfabric, whose `status` only tells a short receive from other failures
  Text text;      // the provider's
};

// A remote read or write. Only recent ones are kept.
struct Access {
  static constexpr uint8_t kWrites = 1;
  // Kept because it reaches the highest address of all accesses to its space and peer, and not because it is
  // the latest.
  static constexpr uint8_t kFurthest = 2;

  uint64_t time;
  uint64_t site;
  uint64_t space;    // a window, kAllPes, or an endpoint
  uint64_t address;  // a displacement, a symmetric place, or the target's address
  int64_t lead;      // the offset that the datatype gives the first byte from `address`
  uint64_t bytes;    // from the first byte to the last
  int32_t peer;
  Call call;
  uint8_t flags;
  uint8_t unused;
  uint64_t key;  // of libfabric
};

// Each comment gives the meaning of the incident's `text` and, after the semicolon, of its `values`.
enum class IncidentKind : uint8_t {
  none,
  ucx_failure,     // function; status, peer's uuid, size
  endpoint_error,  // ; status, peer's uuid
  log,             // UCX's line; its level, from 0 for fatal
  exhausted,       // function; errno, size, a Limit, and its amount
  truncated,       // ; a segment's identity, its new size, its old size
  unregistered,    // argument; address, size, the end of the heap, whether it is on the stack
  released_key,    // ; the remote key
  dead_buffer,     // ; address, site and Call of the request, whose buffer is in a frame that has returned
  stride,          // the name that was read; the caller's element size, the library's, and the list's length
  failed_system_call,     // the function, a space, and its path or address; errno, size, a port, a process
  child_killed,           // ; the signal, and the child's pid
  concurrent_collective,  // ; the communicator, and the other thread's id, site and Call
  fabric_failure,         // the function, a space, and the provider's words; libfabric's error, peer's uuid
  // Its classes; the Texts of its message and its frames, 256 times its depth in the chain plus its
  // ExceptionLink, and a hash of its classes and its innermost frame
  python_exception,
  // ; a Misuse and 256 times the other Call, the communicator, and its two values. `caller` is the other site
  misuse,
};

// Something that went wrong, whether or not it ended the job. The first at each call site is kept.
struct Incident {
  uint64_t time;
  uint64_t latest;
  uint64_t count;
  uint64_t site;    // of the outermost recorded call
  uint64_t caller;  // of the function itself
  std::array<uint64_t, 4> values;
  Text text;
  int32_t tid;
  Call call;
  IncidentKind kind;
  Layer layer;
  int32_t peer = kNoPeer;
};

// A flush in progress. A thread's latest incomplete put, get or atomic of UCP is recorded as one too, because
// it waits for its target in the same way.
struct Flush {
  Life life;
  uint64_t worker;
  uint64_t endpoint;  // zero for a flush of the whole worker
  uint64_t peer_uuid;
  // The rest is of libfabric, where this is any post that awaits its completion, or that has been refused.
  uint64_t queue;    // or the counter, that will tell of its completion
  uint64_t address;  // at the peer, or the tag
  uint64_t key;
  uint64_t bytes;
  uint64_t refusals;  // with FI_EAGAIN, in a row
  uint64_t asked_at;  // the `activity` of thread `asked_by` when that last waited on the queue
  uint32_t asked_by;
  Call post;
  uint16_t unused;
};

// The last time that something was done to an EventSource.
struct Step {
  uint64_t time;
  uint64_t site;
  uint64_t tid;
};

// An object that the program made itself, and whose events it may wait for. Those of MPI are not kept.
struct EventSource {
  Life life;
  uint64_t handle;
  uint64_t channel;  // one bit, which the queues of a completion channel share
  Step armed;
  Step event;   // that was taken; of a worker, the progress that found something
  Step polled;  // of a worker, the probe that found nothing, unless one has since or a receive was posted
  // Of a worker, the receive that completed without a test, unless the program has since probed or posted.
  Step received;
  uint64_t probe_tag;
  uint64_t probe_mask;
  uint64_t unexpected_tag;  // of the oldest message that has arrived at a worker, and that nothing receives
  uint32_t arms;
  uint32_t events;
  uint32_t acknowledged;
  uint32_t idle_wakes;  // sleeps that the worker has ended or refused since it was last progressed
  Text last_event;      // the name of an asynchronous event, or of one of rdma_cm
  SourceKind kind;
  Arming arming;
  uint8_t is_emptied;  // a poll since it was armed has left nothing in the queue
  uint8_t has_unexpected;
  uint8_t has_untracked_requests;
  // These serve only the recorder.
  uint8_t uses_tags;
  uint8_t is_changed;
  uint8_t is_signalled;
  uint32_t sleepers;
};

// A send or receive that the program has asked of UCP, until it has seen it complete. A handler of active
// messages is kept as a receive that never completes.
struct UcpRequest {
  Life life;
  uint64_t worker;
  uint64_t peer_uuid;  // of a send
  uint64_t tag;        // or the id of an active message
  uint64_t mask;
  // The progress after which it was first found complete. Of a handler, the last before it was set.
  Step progress;
  MessageKind kind;
  uint8_t is_send;
  uint8_t is_complete;
  uint8_t is_in_callers_memory;
  uint32_t unused;
};

// The program's latest send of UCP to one worker with one tag or id. Only recent ones are kept.
struct UcpSend {
  uint64_t time;
  uint64_t site;
  uint64_t worker;
  uint64_t peer_uuid;  // zero for an endpoint that was made through a listener
  uint64_t tag;
  MessageKind kind;
  std::array<uint8_t, 7> unused;
};

}  // namespace ranktape::tape
