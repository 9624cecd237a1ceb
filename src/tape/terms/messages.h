// Peers, tags, communicators and groups, as recordings and the model of a job both number them.
#pragma once

#include <cstdint>

#include "base/hash.h"

namespace ranktape::tape {

inline constexpr int32_t kMostRanks = 1 << 21;

// Peers are world ranks, or one of these.
inline constexpr int32_t kNoPeer = -1;
inline constexpr int32_t kAnyPeer = -2;
inline constexpr int32_t kForeignPeer = -3;  // in another world, or in a group that was not recorded
// One in another world, by its position in the group of the communicator.
inline constexpr int32_t kFirstFarPeer = -16;
constexpr int32_t far_peer(int32_t position) { return kFirstFarPeer - position; }
constexpr int32_t position_of_far_peer(int32_t peer) { return kFirstFarPeer - peer; }

// Tags are the program's own, or one of these.
inline constexpr int32_t kNoTag = -1;
inline constexpr int32_t kAnyTag = -2;
inline constexpr int32_t kOtherTags = -3;  // all tags for which the table had no room
inline constexpr int32_t kPostTag = -4;    // MPI_Win_post, counted as a message to each origin
inline constexpr int32_t kCompleteTag = -5;

enum class Action : uint8_t {
  none,
  send,
  synchronous_send,
  buffered_send,
  receive,
  probe,
  transfer,  // already matched, or one-sided
  collective,
};

inline constexpr uint64_t kNoSize = ~uint64_t{0};
inline constexpr uint8_t kUserOp = 255;

enum class CommKind : uint8_t { communicator, window, file, active_set };
inline constexpr uint64_t kWorldComm = 1;
inline constexpr uint64_t kSelfComm = 2;
inline constexpr uint64_t kAllPes = 3;

// The members at positions `position` and up are first, first + stride, ...
struct Range {
  int32_t position;
  int32_t count;
  int32_t first;
  int32_t stride;
};

// The world rank at `position` of a group that has the ranges [begin, end).
inline int32_t member_at(const Range* begin, const Range* end, int32_t position) {
  while (begin < end) {
    const Range* middle = begin + (end - begin) / 2;
    const int64_t step = int64_t{position} - middle->position;
    if (step < 0) {
      end = middle;
    } else if (step >= middle->count) {
      begin = middle + 1;
    } else {
      return static_cast<int32_t>(middle->first + step * middle->stride);
    }
  }
  return kForeignPeer;
}

// The weights in the checksums of a collective's counts, by position in the communicator. The two differ, so
// that a transposed table does not cancel out.
constexpr uint64_t sender_weight(uint64_t position) { return mix(1, position) | 1; }
constexpr uint64_t receiver_weight(uint64_t position) { return mix(2, position) | 1; }

// What a collective adds to the checksums of its roots and sizes.
constexpr uint64_t shape_of(int32_t root, uint64_t bytes) {
  return mix(static_cast<uint64_t>(root), bytes) | 1;
}

// With the multiplier's inverse modulo 2^64, this undoes itself.
constexpr uint64_t scramble(uint64_t value, uint64_t multiplier) {
  for (int round = 0; round < 2; round++) value = (value ^ value >> 32) * multiplier;
  return value ^ value >> 32;
}

// What a message adds to the checksum of tags in a total, and the tag that has a given weight. Nearly all
// numbers are the weight of no tag, and give more than INT32_MAX.
constexpr uint64_t tag_weight(int32_t tag) {
  return scramble(static_cast<uint64_t>(tag) + 1, 0xd6e8feb86659fd93);
}
constexpr uint64_t tag_with_weight(uint64_t weight) { return scramble(weight, 0xcfee444d8b59a89b) - 1; }
static_assert(tag_with_weight(tag_weight(INT32_MAX)) == INT32_MAX);

}  // namespace ranktape::tape
