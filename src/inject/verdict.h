#pragma once

#include <cstdint>

namespace ranktape::inject {

// What becomes of a call.
enum class Verdict : uint8_t { proceed, skip, fail };

using Revoker = void (*)(uint64_t handle, uint64_t owner, uint64_t site);

}  // namespace ranktape::inject
