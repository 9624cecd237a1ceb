// Hash functions. Their results are stored in recordings, so they must never change. Nothing here allocates,
// because ranks use it too.
#pragma once

#include <cstdint>
#include <string_view>

namespace ranktape {

constexpr uint64_t mix(uint64_t seed, uint64_t value) {
  uint64_t x = (seed ^ (value * 0x9e3779b97f4a7c15)) * 0xd6e8feb86659fd93;
  x ^= x >> 32;
  return x * 0xd6e8feb86659fd93 + 1;
}

constexpr uint64_t hash_text(std::string_view text, uint64_t seed = 0) {
  for (const char letter : text) seed = mix(seed, static_cast<unsigned char>(letter));
  return seed;
}

}  // namespace ranktape
