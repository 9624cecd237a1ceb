// The clock of a tape. Everything here is signal-safe.
#pragma once

#include <ctime>

#include "base/units.h"
#include "tape/format/processor.h"
#include "tape/format/tape.h"

namespace ranktape::tape {

inline uint64_t clock_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<uint64_t>(now.tv_sec) * kSecond + static_cast<uint64_t>(now.tv_nsec);
}

inline timespec to_timespec(uint64_t ns) {
  return {static_cast<time_t>(ns / kSecond), static_cast<long>(ns % kSecond)};
}

inline uint64_t to_ns(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * kSecond + static_cast<uint64_t>(time.tv_nsec);
}

inline uint64_t read_ticks(bool counts_cycles) {
  if (counts_cycles) [[likely]]
    return processor::cycles();
  return clock_ns();
}

// Being preempted between the readings would skew every time that is derived from the anchor, so this keeps
// the fastest of a few tries.
inline Anchor read_anchor(bool counts_cycles) {
  Anchor best{};
  uint64_t best_span = UINT64_MAX;
  for (int attempt = 0; attempt < 3; attempt++) {
    const uint64_t before = read_ticks(counts_cycles);
    const uint64_t monotonic = clock_ns();
    const uint64_t realtime = clock_ns(CLOCK_REALTIME);
    const uint64_t span = read_ticks(counts_cycles) - before;
    if (span < best_span) {
      best_span = span;
      best = {before, monotonic, realtime};
    }
  }
  return best;
}

}  // namespace ranktape::tape
