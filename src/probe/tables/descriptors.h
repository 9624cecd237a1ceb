// What the recorder has learned from an earlier call with the same place and arguments, so that the next one
// needs no lookup, and stores only what is new.
//
// The place includes the stack frame and the call path. So each descriptor is used by one thread at a time.
#pragma once

#include "probe/core/blocks.h"
#include "probe/core/packed_fields.h"
#include "probe/paths/call_paths.h"

namespace ranktape::probe {

// A tag, a count and a buffer may change from call to call, and are no part of it. What a function does not
// have is zero.
struct CallKey {
  void* function;
  uint64_t site;
  uint64_t frame;
  uint64_t comm;  // these three are the library's handles
  uint64_t datatype;
  uint64_t reduction;
  int32_t rank;  // the peer or the root, in `comm`
};

// The private side of a tape::CallDescriptor.
struct alignas(64) Descriptor {
  uint64_t site;  // zero if the descriptor is not in use
  uint64_t frame;
  uint64_t comm_handle;
  uint64_t datatype;
  int32_t rank;
  int32_t count;
  // While this is not null, a call with the same key and count finds all that follows ready for use.
  const void* armed;  // what the caller knows its function by
  uint32_t id;
  uint32_t cell_head;  // its lower half
  uint64_t reduction;

  tape::Operation* operation;  // in the tape
  uint64_t thread_state;       // the word of a tape::Thread that begins at `unknown_requests`
  uint64_t cell_bytes;
  const ReturnSlot* path;
  tape::Channel* channel;  // the last that it used, which may since have gone to another tag
  tape::Comm* comm;
  // Of a collective, the last word of its tape::Collective. Of a remote access, a displacement up to which
  // none needs noting. Of a flush, `locks_added` when it last marked its lock.
  uint64_t memo;
  uint64_t stamp;    // changes with the operation's size, and is never that of another descriptor
  tape::Cell* cell;  // of the call in progress

  void* function;
  tape::CollectiveCount* entered;  // of a collective, its count_of_collectives()
  uint64_t reach;                  // how far into the window its remote accesses are known to have gone
  uint32_t element_bytes;          // zero for a derived datatype, whose handle may be freed and used again
  uint32_t lap;                    // of the blocks, in which it was last used
  int32_t tid;
  bool is_renewed;  // in this lap
};

constexpr uint64_t next_stamp(uint64_t stamp) { return stamp + (1U << tape::CallDescriptor::kSlotBits); }

struct Descriptors {
  static constexpr uint32_t kWindow = 8;

  Descriptor* slots;
  uint32_t mask;
};
extern constinit Descriptors descriptors;

bool start_descriptors();

// A key's descriptor is here as a rule, and otherwise in one of the next few slots.
inline Descriptor& first_slot_of(const CallKey& key) {
  // The bits that are taken depend only on the lower half of each handle.
  const uint64_t sum = key.site * 8 + key.frame + key.comm + key.datatype + static_cast<uint64_t>(key.rank);
  return descriptors.slots[sum * 0x61c88647 >> (32 - tape::CallDescriptor::kSlotBits) & descriptors.mask];
}

// Null unless it has been learned. Only the bits of `handle_mask` count in a handle.
inline Descriptor* find_descriptor(const CallKey& key, uint64_t handle_mask) {
  Descriptor* first = &first_slot_of(key);
  for (Descriptor* one = first; one != first + Descriptors::kWindow; one++) {
    if (one->site == key.site && one->frame == key.frame && one->rank == key.rank &&
        one->function == key.function &&
        (((one->comm_handle ^ key.comm) | (one->datatype ^ key.datatype) | (one->reduction ^ key.reduction)) &
         handle_mask) == 0 &&
        has_come_by(one->path)) [[likely]]
      return one;
  }
  return nullptr;
}

// It may have been given to other calls since, so only its `channel` is of use.
inline Descriptor& descriptor_with(uint32_t id) { return descriptors.slots[id & descriptors.mask]; }

// Describes `call`, which has just been made with `key`. Null if there is no room.
Descriptor* add_descriptor(const CallKey& key, const ReturnSlot* path, const tape::Operation& call,
                           tape::Comm* comm);

// Keeps a descriptor from being given to other calls, for as long as its cells last.
[[gnu::noinline]] void renew_descriptor(Descriptor& descriptor);

// At each new lap, so that those in use are renewed.
void disarm_descriptors();

// For a communicator or window that has been freed, or whose handle now stands for another. It may be null.
void forget_descriptors_of(const tape::Comm* comm);
void forget_descriptors_with(uint64_t datatype, uint64_t handle_mask);
void forget_descriptors();

}  // namespace ranktape::probe
