// Where the count of each communicator, peer and tag is kept. Nothing here locks or allocates.
#pragma once

#include "probe/core/packed_fields.h"
#include "probe/core/recorder.h"

namespace ranktape::probe {

bool start_channels();

inline int32_t tag_in(uint64_t peer_and_tag) { return static_cast<int32_t>(peer_and_tag >> 32); }

inline bool is_channel_of(const tape::Channel& entry, uint64_t comm, uint64_t peer_and_tag) {
  return tape::load(entry.comm) == comm && load_word(&entry.peer) == peer_and_tag;
}

// Null if it has none.
tape::Channel* find_channel(uint64_t comm, uint64_t peer_and_tag);
// Null if there is no room. Two threads may each make an entry for one channel, and readers add them up.
tape::Channel* find_or_add_channel(uint64_t comm, uint64_t peer_and_tag);

// For messages that have no channel.
void add_to_total(uint64_t comm, uint64_t peer_and_tag, uint64_t sent, uint64_t received);

// Frees the channels of a communicator that is being forgotten.
void drop_channels(uint64_t comm);

}  // namespace ranktape::probe
