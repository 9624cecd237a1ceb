// Narrow fields, handled as the word that they share. Everything here is signal-safe.
//
// A load that is wider than the store before it waits for all earlier stores, and so for the message that was
// just sent. The compiler makes such loads when it copies a structure, or keeps a narrow value on the stack.
#pragma once

#include <bit>
#include <cstdint>

namespace ranktape::probe {

using AnyWord [[gnu::may_alias]] = uint64_t;
using AnyHalf [[gnu::may_alias]] = uint32_t;

// Two halves of a word, in their order in memory.
constexpr uint64_t paired(int32_t first, int32_t second) {
  static_assert(std::endian::native == std::endian::little);
  return static_cast<uint32_t>(first) | uint64_t{static_cast<uint32_t>(second)} << 32;
}

inline uint64_t load_word(const void* first) {
  return __atomic_load_n(static_cast<const AnyWord*>(first), __ATOMIC_RELAXED);
}

inline void store_word(void* first, uint64_t fields) { *static_cast<AnyWord*>(first) = fields; }

}  // namespace ranktape::probe
