// Times and durations are in nanoseconds.
#pragma once

#include <cstdint>

namespace ranktape {

inline constexpr uint64_t kMillisecond = 1'000'000;
inline constexpr uint64_t kSecond = 1'000'000'000;

}  // namespace ranktape
