// Message counts. Nothing here locks or allocates.
#pragma once

#include "probe/core/packed_fields.h"
#include "probe/core/recorder.h"

namespace ranktape::probe {

bool start_messages();

// Copies all but `since`, with more `flags` and with `stack_of`. It goes word by word, as `from` was stored.
inline void copy_operation(tape::Operation& to, const tape::Operation& from, uint8_t flags = 0,
                           uint32_t stack_of = 0) {
  constexpr size_t kLast = offsetof(tape::Operation, call) / sizeof(uint64_t);
  static_assert(offsetof(tape::Operation, flags) % sizeof(uint64_t) == 3 &&
                sizeof to == (kLast + 1) * sizeof(uint64_t));
  auto* words = reinterpret_cast<AnyWord*>(&to);
#pragma GCC unroll 8
  for (size_t i = 1; i < kLast; i++)
    __atomic_store_n(words + i, load_word(reinterpret_cast<const AnyWord*>(&from) + i), __ATOMIC_RELAXED);
  words[kLast] = static_cast<uint64_t>(from.call) | static_cast<uint64_t>(from.action) << 16 |
                 static_cast<uint64_t>(from.flags | flags) << 24 | uint64_t{stack_of} << 32;
}

// Counts a send, and gives it its order in its channel.
void count_send(tape::Operation& send);

// Takes back the count of a send that did not take place. False if a later one has been counted since.
bool uncount_send(const tape::Operation& send);

// Counts a completed receive, and gives its order in its channel. `source` and `tag` are those of the
// message, and never wildcards.
uint64_t count_receive(const tape::Operation& receive, int32_t source, int32_t tag);

// For a wildcard probe that has found a message.
void note_wildcard(const tape::Operation& probe, int32_t source, int32_t tag);

// Counts a one-sided operation as outstanding until note_flushed(), or a flush of all of `window`.
void count_rma(const tape::Operation& operation, const tape::Comm& window);
void note_flushed(uint64_t window, int32_t target);

// Frees the channels of a communicator that is being forgotten.
void drop_channels(uint64_t comm);

}  // namespace ranktape::probe
