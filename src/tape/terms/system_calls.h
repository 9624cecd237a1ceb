// The system call in which a thread sleeps, as a recording has it. Each processor numbers them in its own
// way, so those that matter are stored under the numbers of x86-64.
#pragma once

#include <cstdint>

namespace ranktape::tape::system_call {

inline constexpr int64_t kRead = 0;
inline constexpr int64_t kWrite = 1;
inline constexpr int64_t kPoll = 7;
inline constexpr int64_t kPause = 34;
inline constexpr int64_t kNanosleep = 35;
inline constexpr int64_t kWait4 = 61;
inline constexpr int64_t kFutex = 202;
inline constexpr int64_t kClockNanosleep = 230;
inline constexpr int64_t kWaitid = 247;
inline constexpr int64_t kOpenat = 257;
inline constexpr int64_t kPpoll = 271;

// Any other call has its own number, with this added if the processor is not x86-64.
inline constexpr int64_t kForeign = 1 << 16;

}  // namespace ranktape::tape::system_call
