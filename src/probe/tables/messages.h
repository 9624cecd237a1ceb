// Message counts. Nothing here locks or allocates.
#pragma once

#include "probe/core/packed_fields.h"
#include "probe/core/recorder.h"

namespace ranktape::probe {

// Copies all but `since`, with more `flags` and with `posted_by`. It goes word by word, as `from` was stored.
inline void copy_operation(tape::Operation& to, const tape::Operation& from, uint8_t flags = 0,
                           uint16_t posted_by = 0) {
  constexpr size_t kLast = offsetof(tape::Operation, call) / sizeof(uint64_t);
  static_assert(offsetof(tape::Operation, flags) % sizeof(uint64_t) == 3 &&
                sizeof to == (kLast + 1) * sizeof(uint64_t));
  auto* words = reinterpret_cast<AnyWord*>(&to);
#pragma GCC unroll 8
  for (size_t i = 1; i < kLast; i++)
    __atomic_store_n(words + i, load_word(reinterpret_cast<const AnyWord*>(&from) + i), __ATOMIC_RELAXED);
  words[kLast] = static_cast<uint64_t>(from.call) | static_cast<uint64_t>(from.action) << 16 |
                 static_cast<uint64_t>(from.flags | flags) << 24 | uint64_t{posted_by} << 32 |
                 uint64_t{from.datatype} << 48;
}

// The functions that count take a `hint`: the channel that the caller last used, which spares looking it up.
// It may be any channel, and they leave the right one in it. Unless it was the right one, they note the
// message's datatype, so it must come from a call with the same site and datatype, or else be
// unknown_channel().

tape::Channel*& unknown_channel();

// Counts a send, and gives it its order in its channel.
void count_send(tape::Operation& send, tape::Channel*& hint);

// The same, where the last send of `entry` had the same site and size. This gives the order.
uint64_t repeat_send(tape::Channel& entry, const tape::Operation& send, uint64_t time);

// Takes back the count of a send that did not take place. False if a later one has been counted since.
bool uncount_send(const tape::Operation& send);

// Counts a completed receive, and gives its order in its channel. `source` and `tag` are those of the
// message, and never wildcards.
uint64_t count_receive(const tape::Operation& receive, int32_t source, int32_t tag, tape::Channel*& hint);

// For a wildcard probe that has found a message.
void note_wildcard(const tape::Operation& probe, int32_t source, int32_t tag);

// Counts a one-sided operation as outstanding until note_flushed(), or a flush of all of `window`.
void count_rma(const tape::Operation& operation, const tape::Comm& window, tape::Channel*& hint);
// Likewise, and the window has not been flushed since.
void repeat_access(tape::Channel& entry, uint64_t time);
void note_flushed(uint64_t window, int32_t target, tape::Channel*& hint);

}  // namespace ranktape::probe
