// Moves and verifies data between two ranks, and times it.
#pragma once

#include "check/results.h"
#include "transports/transport.h"

namespace ranktape::check {

inline constexpr size_t kBlockBytes = 1 << 20;
inline constexpr size_t kRegionBytes = 2 * kBlockBytes;  // a block to send from, and one to receive in

// Both ranks call this, and the lower one measures latency and bandwidth. Each waits up to `first_limit_ns`
// for the other to begin.
void test_link(Link& link, transports::Endpoint& endpoint, const transports::Region& region,
               uint64_t first_limit_ns, uint64_t limit_ns);

}  // namespace ranktape::check
