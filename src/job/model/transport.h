// The objects below MPI. UCX, verbs, libfabric and the in-tree transport share these types, and `Life::layer`
// tells which one an object belongs to.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "job/model/thread.h"
#include "tape/terms/transport.h"

namespace ranktape::job {

// Names a worker, or an endpoint that is connected to just one other, throughout the job. Zero if not known.
using PeerId = uint64_t;

// When and where an object was made, and released.
struct Life {
  Time created = 0;
  Time ended = 0;
  Site site = 0;  // of the outermost recorded call
  Site end_site = 0;
  int32_t tid = 0;
  tape::Call call = tape::Call::none;
  tape::Layer layer = tape::Layer::mpi;
};

struct Worker {
  Life life;
  uint64_t handle = 0;
  PeerId id = 0;
  uint64_t polls = 0;
  uint64_t idle_ns = 0;  // since it was last progressed

  // Whether it is gone, or has not been progressed for a while.
  bool is_neglected() const { return life.ended != 0 || idle_ns >= kSettled; }
};

// What is known only of an endpoint that is connected to just one other.
struct QueuePair {
  PeerId id = 0;  // zero until it is connected
  uint64_t protection_domain = 0;
  Time oldest_post_time = 0;  // of those that await their completion
  Site oldest_post_site = 0;
  uint32_t number = 0;
  uint32_t peer_number = 0;
  uint32_t unanswered = 0;  // posts whose completion was asked for, and has not been polled
  uint32_t sends = 0;       // posts that take a receive of the peer's
  uint32_t receives = 0;
  tape::QueueState state = tape::QueueState::reset;
  uint8_t rights = 0;
  bool shares_receives = false;  // they are posted elsewhere, and not counted here
  bool retries_forever = false;  // while the peer has no receive
  bool is_reliable = false;
  uint64_t send_queue = 0;  // the handles of its completion queues
  uint64_t receive_queue = 0;
  uint32_t received = 0;  // completions of receives that the program has polled
};

struct Endpoint {
  Life life;
  uint64_t handle = 0;
  uint64_t worker = 0;  // its handle
  PeerId peer = 0;
  std::string transports;  // and their devices, as "posix/memory cma/memory"
  std::optional<QueuePair> queue_pair;
};

// Shared memory that the rank has mapped.
struct Segment {
  Life life;
  uint64_t identity = 0;  // equal in all processes of a host that map it
  uint64_t address = 0;
  uint64_t bytes = 0;
  std::string name;
  tape::SegmentKind kind = tape::SegmentKind::file;
  bool is_peers = false;       // known to belong to another process
  bool went_with_key = false;  // it was detached when a remote key was released
};

// Memory that the rank has registered for remote access.
struct Region {
  Life life;
  uint64_t address = 0;
  uint64_t bytes = 0;
  CommId window = 0;  // to which MPI_Win_attach added it
  uint64_t protection_domain = 0;
  uint64_t key = 0;
  uint8_t rights = 0;
};

// A remote access of libfabric, which names its region.
struct KeyedAccess : Access {
  uint64_t key = 0;
};

// The key to a peer's region.
struct RemoteKey {
  Life life;
  uint64_t handle = 0;
  PeerId peer = 0;
};

// A flush, or a put, get or atomic, that waits for its target. Of libfabric, it is any post that has not
// completed, and its `life.tid` is the thread that waits for it, or zero.
struct TransportRequest {
  enum class Kind : uint8_t { flush, transfer, send, receive };

  Life life;
  Kind kind = Kind::flush;
  uint64_t worker = 0;
  uint64_t endpoint = 0;  // zero for a flush of the whole worker
  PeerId peer = 0;

  // Of libfabric
  tape::Call post = tape::Call::none;
  uint64_t address = 0;  // at the peer, or the tag
  uint64_t bytes = 0;
  uint64_t refusals = 0;  // if not zero, it has not been posted, because it gets FI_EAGAIN

  bool waits_on(const Endpoint& one) const {
    if (endpoint == 0) return one.life.ended == 0 && one.worker == worker;
    return one.handle == endpoint && (one.life.ended == 0 || one.peer == peer);
  }
};

// A work request of a queue pair.
struct Post {
  Time time = 0;
  Site site = 0;
  uint64_t address = 0;  // at the peer
  uint64_t bytes = 0;
  uint64_t key = 0;
  tape::Opcode opcode = tape::Opcode::none;
};

// The first completion of an endpoint that is neither a success nor the flush of an earlier error.
struct BadCompletion {
  Time time = 0;
  Site site = 0;
  uint64_t endpoint = 0;
  PeerId peer = 0;
  uint64_t wr_id = 0;
  tape::Status status = tape::Status::success;
  uint32_t vendor_error = 0;
  tape::Layer layer = tape::Layer::verbs;
  bool is_programs = false;  // the program polled it, and not MPI or UCX
  // Where several requests share the wr_id: the oldest, the newest and the one that reaches furthest. For a
  // receive they are alike, or empty if it is not known which one it was.
  std::array<Post, 3> posts;
  int32_t error = 0;  // of libfabric, which has no more exact `status`
  TextId text{};      // the provider's
};

// The last time that something was done to an EventSource. Its time is zero if it never was.
struct Step {
  Time time = 0;
  Site site = 0;
  int32_t tid = 0;
};

// A worker, a completion queue or another object that the program made itself, and whose events it may wait
// for.
struct EventSource {
  Life life;
  tape::SourceKind kind = tape::SourceKind::worker;
  uint64_t handle = 0;
  uint64_t channel = 0;  // one bit, which the queues of a completion channel share
  tape::Arming arming = tape::Arming::never;
  Step armed;
  Step event;  // that was taken; of a worker, the progress that found something
  uint32_t arms = 0;
  uint32_t events = 0;
  uint32_t acknowledged = 0;
  std::string last_event;  // the name of an asynchronous event, or of one of rdma_cm

  // Of a completion queue
  Step polled;
  bool is_emptied = false;  // since it was armed

  // Of a worker
  Step received;            // a receive that completed untested, after which nothing was probed or posted
  uint32_t idle_wakes = 0;  // sleeps that it has ended or refused since it was last progressed
  std::optional<uint64_t>
      unexpected_tag;  // of the oldest message that has arrived, and that nothing receives
  bool has_untracked_requests = false;
};

// What the program has asked of a worker of its own, and has not seen complete.
struct UcpRequest {
  enum class Purpose : uint8_t { receive, probe, handler, send };

  Step posted;
  Purpose purpose = Purpose::receive;
  tape::MessageKind kind = tape::MessageKind::tagged;
  uint64_t worker = 0;
  uint64_t tag = 0;  // or the id of an active message
  uint64_t mask = 0;
  PeerId peer = 0;  // of a send
  bool is_complete = false;
  Step progress;  // after which it was found complete. Of a handler, the last before it was set.

  bool takes(tape::MessageKind other_kind, uint64_t other_tag) const {
    return purpose != Purpose::send && kind == other_kind && ((tag ^ other_tag) & mask) == 0;
  }
};

// The program's latest send of UCP to one worker, with one tag or id.
struct UcpSend {
  Time time = 0;
  Site site = 0;
  tape::MessageKind kind = tape::MessageKind::tagged;
  uint64_t worker = 0;  // the sender's
  PeerId peer = 0;      // zero for an endpoint that was made through a listener
  uint64_t tag = 0;
};

// What a program that calls UCP or verbs itself may be waiting for. Nothing in it has been released.
struct EventState {
  std::vector<EventSource> sources;
  std::vector<UcpRequest> requests;  // oldest first
  std::vector<UcpSend> sends;        // only recent ones
};

}  // namespace ranktape::job
