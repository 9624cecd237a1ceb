// Communicators, windows and files, with their members, collectives and locks.
#pragma once

#include <span>

#include "probe/core/recorder.h"

namespace ranktape::probe {

bool start_comms();

tape::Comm* find_comm(tape::CommKind kind, uint64_t handle);
// This is slow, and finds only those that are in the tape.
tape::Comm* comm_with_id(uint64_t id);
// Null if there is no room, in the tape or in private memory.
tape::Comm* add_comm(uint64_t handle, const tape::Comm& comm);
bool has_room_for_comm();
// Moves a communicator that was added before its handle was known.
void give_handle(uint64_t placeholder, uint64_t handle);
// The entry stays in the tape, and valid, until hundreds of others have been made.
tape::Comm* free_comm(tape::CommKind kind, uint64_t handle);

// Notes that a communicator has channels, which go when its entry does.
inline void note_traffic(tape::Comm& comm) {
  if (comm.has_traffic == 0) comm.has_traffic = 1;
}

// How many communicators this process has made under `key`, this one included. Zero if that is not known.
uint64_t count_creation(uint64_t key);

struct Members {
  tape::Group group;
  uint64_t hash;
  bool foreign;
};

// Stores world ranks as ranges. Equal groups share them.
Members add_group(std::span<const int32_t> ranks);

// For the predefined communicators, and active sets.
tape::Group add_run(int32_t first, int32_t count, int32_t stride = 1);

inline int32_t world_rank(const tape::Group& group, int32_t position) {
  const tape::Range* first = recorder.tape.ranges.data() + group.first_range;
  if (group.range_count == 1 && static_cast<uint32_t>(position) < group.size)
    return first->first + position * first->stride;
  return tape::member_at(first, first + group.range_count, position);
}

// Enters `collective` in the history, and gives its order.
uint64_t enter_collective(tape::Comm& comm, tape::Collective collective, tape::DatatypeId datatype = 0);
// The same, for a caller that has its count_of_collectives(), and sees to add_shape().
uint64_t enter_collective(tape::Comm& comm, tape::Collective collective, tape::CollectiveCount& count);

// Takes back the entry into a collective that did not take place. False unless it is the latest.
bool unenter_collective(tape::Comm& comm, uint64_t order, tape::DatatypeId datatype);

// For the collective that is entered next, which `tally.last` describes.
void keep_tally(tape::Comm& comm, tape::Tally tally);

extern constinit uint64_t locks_added;
tape::Lock* find_lock(uint64_t window, int32_t target);
void add_lock(const tape::Lock& lock);
void remove_lock(uint64_t window, int32_t target);

}  // namespace ranktape::probe
