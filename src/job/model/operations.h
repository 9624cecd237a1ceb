// What a rank has asked of MPI or OpenSHMEM: operations, message counts, communicators and locks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tape/terms/calls.h"
#include "tape/terms/datatypes.h"
#include "tape/terms/messages.h"

namespace ranktape::job {

// Nanoseconds since the epoch, on a clock that all hosts of the job share. Zero stands for "never".
using Time = uint64_t;
// The return address of a call, in the rank that made it, with its path as tape/terms/sites.h has that. Zero
// if it is not known.
using Site = uint64_t;
// Of a communicator, window or file. It is equal on all members.
using CommId = uint64_t;
// Stands for a string in a rank's details.
enum class TextId : uint32_t {};

// Of a partitioned send. All are zero once the whole message is ready.
struct Partitions {
  uint32_t all = 0;
  uint32_t ready = 0;
  uint32_t missing = 0;  // which one, if there is only one
};

struct Operation {
  Time since = 0;
  Site site = 0;
  CommId comm = 0;
  uint64_t buffer = 0;
  uint64_t bytes = tape::kNoSize;
  uint64_t message_number = 0;     // of a send, from 1, among those with its envelope
  uint64_t collective_number = 0;  // from 1, among those on its communicator
  uint64_t variable = 0;           // of OpenSHMEM, as an address that is equal on all PEs
  int32_t peer = tape::kNoPeer;
  int32_t root = tape::kNoPeer;
  int32_t tag = tape::kNoTag;
  int32_t awaited_by = 0;  // the thread that now waits for it or polls it
  Partitions partitions;
  tape::Call call = tape::Call::none;
  tape::Action action = tape::Action::none;
  bool is_blocking = false;  // its own call has not returned
  bool is_cancelled = false;
  bool has_user_reduction = false;
  bool is_since_estimated = false;  // it began then or soon after
  tape::DatatypeId datatype = 0;

  bool is_send() const {
    return action == tape::Action::send || action == tape::Action::synchronous_send ||
           action == tape::Action::buffered_send;
  }
  bool is_receive_or_probe() const {
    return action == tape::Action::receive || action == tape::Action::probe;
  }
  bool is_message() const { return is_send() || is_receive_or_probe(); }
  bool is_collective() const { return action == tape::Action::collective; }
  // A wait for MPI_Win_post or MPI_Win_complete, which are counted like messages.
  bool is_epoch() const { return tag == tape::kPostTag || tag == tape::kCompleteTag; }
};

// The messages exchanged with one peer under one tag. Sends count when posted, receives when complete.
struct Channel {
  CommId comm = 0;
  int32_t peer = tape::kNoPeer;
  int32_t tag = tape::kNoTag;
  uint64_t sent = 0;
  uint64_t received = 0;
  Site last_send_site = 0;
  uint64_t last_send_bytes = 0;
  Time last_send_time = 0;
  Site wildcard_site = 0;  // of the last wildcard receive or probe that took a message from here
  bool is_send_time_estimated = false;
};

// The messages exchanged with one peer under all the tags that a rank has stopped counting one by one.
struct TagTotal {
  CommId comm = 0;
  int32_t peer = tape::kNoPeer;
  uint64_t sent = 0;
  uint64_t received = 0;
  uint64_t sent_tags = 0;  // the sum of tape::tag_weight() over those messages
  uint64_t received_tags = 0;
};

// The puts, gets and atomics to one target of one window.
struct RmaChannel {
  CommId window = 0;
  int32_t target = tape::kNoPeer;
  uint64_t started = 0;
  uint64_t flushed = 0;
  Site last_site = 0;
  Time last_time = 0;
};

struct Group {
  uint32_t size = 0;
  std::vector<tape::Range> ranges;  // empty if the members were not recorded

  // World ranks, by their position in the group.
  std::vector<int32_t> members() const;
};

struct Collective {
  uint64_t number = 0;
  Site site = 0;
  uint64_t bytes = tape::kNoSize;  // the size on which all members must agree
  int32_t root = tape::kNoPeer;
  tape::Call call = tape::Call::none;
  uint8_t reduction = 0;          // numbered as in Open MPI's Fortran binding, or tape::kUserOp
  uint8_t element_bytes = 0;      // the size of its datatype, up to 255; zero if that is not known
  tape::DatatypeId datatype = 0;  // only in a CollectiveCount
};

// The collectives that a member has entered by one call path and with the same arguments, since the
// communicator was made. Sums are modulo 2^64.
struct CollectiveCount {
  CommId comm = 0;
  Collective first;
  uint64_t count = 0;
  uint64_t number_sum = 0;
  bool is_mixed = false;          // their roots or sizes differ
  uint64_t shape_sum = 0;         // of tape::shape_of() over them
  uint64_t placed_shape_sum = 0;  // of that times their numbers
};

// Checksums of a member's table of counts, in a collective such as MPI_Alltoallv.
struct CountSums {
  uint64_t sent = 0;  // bytes
  uint64_t received = 0;
  uint64_t sent_weighted = 0;      // each block's bytes times its receiver's weight, modulo 2^64
  uint64_t received_weighted = 0;  // likewise, by its sender's
};

// Equal calls of such a collective in a loop.
struct CountedCollectives {
  Collective last;
  uint64_t first_number = 0;
  uint64_t period = 0;  // zero for a single call
  CountSums sums;

  bool covers(uint64_t number) const {
    return number >= first_number && number <= last.number &&
           (number == last.number || (period != 0 && (number - first_number) % period == 0));
  }
};

struct Window {
  uint64_t base = 0;
  uint64_t bytes = 0;
  int32_t unit = 0;
  Time all_flushed = 0;
  Group access;    // of the last MPI_Win_start
  Group exposure;  // of the last MPI_Win_post
};

// A communicator, or a window or file, which have members and collectives too.
struct Comm {
  CommId id = 0;
  Time created = 0;
  Time freed = 0;  // zero until it is
  Site site = 0;   // that made it
  uint64_t collectives_entered = 0;
  tape::Call call = tape::Call::none;  // that made it
  tape::CommKind kind = tape::CommKind::communicator;
  bool is_partly_recorded = false;  // some of its traffic or members went unrecorded
  bool spans_worlds = false;
  bool lacks_shared_id = false;  // other members may know it under another id
  std::string name;
  Group members;
  Group remote;                             // of an intercommunicator
  std::vector<Collective> history;          // the latest few, ascending
  std::vector<CountedCollectives> counted;  // the latest few
  Window window;                            // empty unless it is one

  bool is_sure() const { return !is_partly_recorded && !spans_worlds && !lacks_shared_id; }
  // Null if it has been forgotten, or is still to come.
  const Collective* collective(uint64_t number) const;
};

// A lock on a window, or a lock variable of OpenSHMEM, that a rank holds or has asked for.
struct Lock {
  Time since = 0;
  Site site = 0;
  CommId window = 0;
  uint64_t variable = 0;
  int32_t target = tape::kNoPeer;  // kAnyPeer for MPI_Win_lock_all
  bool is_exclusive = false;
  bool has_returned = false;  // from MPI_Win_lock, which a library may do before it has the lock
  bool is_used = false;       // a flush has completed under it, so it is really held
};

// A remote read or write. Only recent ones are kept.
struct Access {
  Time time = 0;
  Site site = 0;
  CommId window = 0;      // of MPI; tape::kAllPes for OpenSHMEM
  uint64_t endpoint = 0;  // of UCP, in place of a window
  uint64_t address = 0;   // a displacement in a window, a variable of OpenSHMEM, or the target's address
  int64_t lead = 0;       // from there to the first byte, by the datatype
  uint64_t bytes = 0;     // from the first byte to the last
  int32_t peer = tape::kNoPeer;
  tape::Call call = tape::Call::none;
  bool writes = false;
};

}  // namespace ranktape::job
