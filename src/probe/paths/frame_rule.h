// How to get from a function's frame to its caller's, by the unwind tables that the loader has mapped.
//
// Only the forms that compilers use at a call are understood. Anything else ends a call path early.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>

namespace ranktape::probe {

// Offsets are from the caller's stack pointer, unless something else is said.
struct FrameRule {
  enum class Base : uint8_t {
    unknown,
    stack_pointer,
    frame_pointer,
    saved_by_frame_pointer,  // in a function that realigns its stack
  };

  Base base = Base::unknown;  // the caller's stack pointer is `offset` from this
  int64_t offset = 0;
  std::optional<int64_t> return_address;
  std::optional<int64_t> frame_pointer;   // nothing if the function leaves it as it is
  bool is_frame_pointer_chained = false;  // it is saved where the function's own points
};

// Null if the module has none.
const uint8_t* unwind_index_of(const dl_phdr_info& module);

// For the instruction at `address`. Nothing in the outermost frame, or if the tables do not tell.
std::optional<FrameRule> frame_rule_at(const uint8_t* unwind_index, uint64_t address);

}  // namespace ranktape::probe
