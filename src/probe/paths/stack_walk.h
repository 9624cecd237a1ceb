// Finds the return addresses on the calling thread's stack, and where they are kept.
#pragma once

#include <cstdint>
#include <span>

namespace ranktape::probe {

struct ReturnSlot {
  const uint64_t* at;
  uint64_t value;
};

enum class PathDepth : uint8_t {
  to_program,  // up to the innermost frame of the executable
  whole,       // up to `main`, or the routine of a thread
};

// Fills `slots` with those of the calls that led to the function whose stack pointer is `frame`, innermost
// first, and gives their number. It reads nothing outside the thread's own stack, so a coroutine gets none.
size_t find_return_slots(uint64_t frame, PathDepth depth, std::span<ReturnSlot> slots);

}  // namespace ranktape::probe
