// Calls, requests, message counts, communicators and locks.
#pragma once

#include "tape/format/header.h"
#include "tape/terms/datatypes.h"
#include "tape/terms/misuses.h"
#include "tape/terms/sites.h"

namespace ranktape::tape {

// How far a partitioned send has got, in one word to which threads add.
struct Partitions {
  static constexpr uint32_t kBits = 21;
  static constexpr uint64_t kMost = (uint64_t{1} << kBits) - 1;

  uint64_t word;

  static constexpr uint64_t none_of(uint64_t all) { return all << kBits; }
  // What to add for `count` partitions, whose numbers have that sum.
  static constexpr uint64_t share(uint64_t count, uint64_t sum) { return count + (sum << 2 * kBits); }

  uint32_t all() const { return word >> kBits & kMost; }
  uint32_t ready() const { return word & kMost; }
  // Valid if all but one are ready.
  uint32_t missing() const { return (uint64_t{all()} * (all() - 1) / 2 - (word >> 2 * kBits)) & kMost; }
};

struct Operation {
  static constexpr uint8_t kInactive = 1;  // a persistent request that is not started
  static constexpr uint8_t kCancelled = 2;
  static constexpr uint8_t kPersistent = 4;
  static constexpr uint8_t kUserReduction = 8;
  static constexpr uint8_t kUnready = 16;    // a partitioned send, not yet counted. `order` holds Partitions
  static constexpr uint8_t kHalf = 32;       // of MPI_Isendrecv. Only the receive is marked as asked about
  static constexpr uint8_t kTypeNoted = 64;  // a persistent request that has its TypedChannel

  uint64_t since;
  uint64_t site;  // see terms/sites.h
  uint64_t comm;
  uint64_t buffer;
  uint64_t bytes;
  // A send's number in its channel, or a collective's on its communicator, from 1. For other calls of
  // OpenSHMEM, the symmetric_place() that they access.
  uint64_t order;
  int32_t peer;
  int32_t tag;
  Call call;
  Action action;
  uint8_t flags;
  uint16_t posted_by;  // of a request, the lower half of the thread's id
  DatatypeId datatype;
};

// The last call that returned an error.
struct Failure {
  uint64_t time;
  uint64_t site;
  Text message;
  Call call;
  uint16_t unused;
};

struct Thread {
  uint64_t tid;
  uint64_t activity;  // counts entries into and returns from calls, but not fruitless polls
  uint64_t polls;
  uint64_t left;   // when the last call returned
  Operation call;  // the current call, or else the last one, unless that has a `descriptor`
  // The receiving half of MPI_Sendrecv. In an OpenSHMEM wait on memory, `tag` is the comparison and `order`
  // the value that the variable is compared with.
  Operation second;
  // The last MPI_Iprobe that found nothing. Its `order` holds the thread's `activity` at that time.
  Operation polled_probe;
  Failure failure;
  uint16_t unknown_requests;  // nonzero if the call has any
  // The slot of the call's CallDescriptor, from 1, or zero. In format 1 these two were one count.
  uint16_t descriptor;
  uint8_t inside;
  uint8_t nested;      // another MPI call runs below the current one
  uint8_t of_runtime;  // started by MPI, UCX or the recorder, and not by the program
  uint8_t unused;
  // In a burst, the address at which the thread's block ends, and otherwise zero. The watcher clears it at
  // each look, so that no estimate of the time is off by more than that period.
  uint64_t burst_end;
  std::array<uint64_t, 7> padding;  // so that no two threads write to one cache line
};

struct Request {
  // As `asked_at`: it is in the thread's long array, and Process::array_asked_at says when that was asked
  // about.
  static constexpr uint64_t kInArray = UINT64_MAX;

  Operation operation;
  uint64_t asked_at;  // the `activity` of thread `asked_by` when it last waited for or tested the request
  uint64_t asked_by;
};

// The messages exchanged with one peer under one tag. Sends count when posted, receives when complete.
struct Channel {
  uint64_t comm;
  int32_t peer;
  int32_t tag;
  uint64_t sent;
  uint64_t received;
  uint64_t send_site;
  uint64_t send_bytes;
  uint64_t send_time;
  uint64_t wildcard_site;  // of the last wildcard receive or probe that took a message from here

  // A total, whose tag is kOtherTags, has no last send. Two of those fields hold the sums of tag_weight()
  // over its messages instead, modulo 2^64. Tapes of release 0.1.0 do not have the sums.
  uint64_t& sent_tags() { return send_bytes; }
  uint64_t& received_tags() { return wildcard_site; }
  uint64_t sent_tags() const { return send_bytes; }
  uint64_t received_tags() const { return wildcard_site; }
};

// A channel has carried messages of this datatype, sent or received at this site. A site that has used many
// channels also has an entry for any peer and tag, which stands for all the others.
struct TypedChannel {
  uint64_t site;
  uint64_t comm;
  uint64_t order;  // of the first such message
  uint64_t bytes;  // likewise. Sends that are empty have an entry of their own
  int32_t peer;
  int32_t tag;
  Call call;
  DatatypeId datatype;
  uint8_t is_send;
  std::array<uint8_t, 3> unused;
};

// The objects that have been made at one site. Of requests it counts only those that look forgotten: their
// variable was used again, or MPI was finalized, before any call had completed them there.
struct ObjectCount {
  uint64_t site;
  uint64_t made;
  uint64_t freed;
  Call call;  // if it is a recorded one
  Maker maker;
  ObjectKind kind;
  uint32_t unused;
};

struct Group {
  uint32_t first_range;
  uint32_t range_count;  // zero if the members are not known
  uint32_t size;
};

struct Collective {
  uint64_t order;
  uint64_t site;
  uint64_t bytes;  // the size on which all members must agree, or kNoSize
  int32_t root;
  Call call;
  uint8_t reduction;      // numbered as in Open MPI's Fortran binding, or kUserOp
  uint8_t element_bytes;  // the size of its datatype, up to 255; zero if that is not known
};

// The collectives that a member has entered by one call path and with the same arguments, since the
// communicator was made. The counts of a communicator add up to its `entered`, unless the table had no room
// for some. A path that has had many roots or sizes gets one `is_mixed` entry for all further ones.
struct CollectiveCount {
  uint64_t comm;
  uint64_t site;
  uint64_t count;
  uint64_t first;  // the `order` of the first
  int32_t root;    // likewise
  Call call;
  DatatypeId datatype;
  uint64_t bytes;      // of the first
  uint64_t order_sum;  // modulo 2^64, like the next two
  // Only of a mixed entry: the sum of each call's shape_of(), and of that times its order.
  uint64_t shape_sum;
  uint64_t placed_shape_sum;
  uint8_t reduction;
  uint8_t is_mixed;
  std::array<uint8_t, 6> unused;
};
static_assert(sizeof(CollectiveCount) == 80);

// Sums of one member's counts in a collective such as MPI_Alltoallv, without what it sends to itself. A tape
// has no room for the arrays of counts, but the sums of all members show whether the arrays agree, and if
// not, where they differ.
struct Tally {
  // Equal calls in a loop share an entry, because senders may be many rounds ahead of a receiver that is
  // stuck.
  Collective last;
  uint64_t first;   // the `order` of the first of those calls
  uint64_t period;  // the step in `order` from one to the next; zero for a single call
  uint64_t sent;    // bytes
  uint64_t received;
  uint64_t sent_weighted;      // each block's bytes times its receiver's weight, modulo 2^64
  uint64_t received_weighted;  // likewise, times its sender's weight

  bool covers(uint64_t order) const {
    return order >= first && order <= last.order &&
           (order == last.order || (period != 0 && (order - first) % period == 0));
  }
};

// An address of OpenSHMEM in a form that is equal on all PEs: its segment's number, from 1, and its offset.
constexpr uint64_t symmetric_place(uint64_t segment, uint64_t offset) { return segment << 48 | offset; }

// Which epochs of a window are open. Each site is zero unless that one is.
struct Epochs {
  uint64_t changed;  // when one last ended, or all targets were flushed
  uint64_t lock_site;
  uint64_t start_site;
  uint64_t post_site;
  uint64_t unfenced_site;  // of the first access that the next fence has to complete
  uint32_t locks;
  Call unfenced_call;
  uint8_t is_fenced;           // a fence has begun one
  uint8_t has_unlisted_locks;  // the table of locks does not show them all
};

// A communicator, or a window or file, which have members and collectives too.
struct Comm {
  static constexpr uint8_t kUnsure = 1;    // some of its traffic or members went unrecorded
  static constexpr uint8_t kForeign = 2;   // has members in another world
  static constexpr uint8_t kNameless = 4;  // other members may know it under another id

  uint64_t id;  // equal on all members
  uint64_t parent;
  uint64_t created;
  uint64_t freed;
  uint64_t site;
  uint64_t entered;   // the number of collectives entered
  uint64_t children;  // communicators, windows and files made from it
  uint64_t base;      // of a window
  uint64_t bytes;
  uint64_t flushed;  // when all of a window's targets were last flushed
  Group members;
  Group remote;  // of an intercommunicator
  Group access;  // of the last MPI_Win_start
  Group exposure;
  int32_t unit;
  Call call;
  CommKind kind;
  uint8_t flags;
  std::array<char, 64> name;
  std::array<Collective, 16> history;  // by order, modulo its size
  std::array<Tally, 4> tallies;        // the latest, in any order
  uint64_t has_traffic;                // nonzero once a Channel has been made for it
  uint64_t last_receiver;              // the thread that last posted a receive through a descriptor
  Epochs epochs;
};

struct Lock {
  uint64_t since;
  uint64_t window;  // or the symmetric place of a lock of OpenSHMEM
  uint64_t site;
  int32_t target;  // kAnyPeer for MPI_Win_lock_all
  uint8_t exclusive;
  uint8_t returned;  // MPI_Win_lock has returned, which it may do before it has the lock
  uint8_t used;      // a flush has completed under it, so it is really held
  uint8_t unused;
};

}  // namespace ranktape::tape
