#include "job/finding.h"

#include <algorithm>
#include <array>

namespace ranktape::job {
namespace {

constexpr auto kOutcomes = std::to_array<std::string_view>(
    {"running", "healthy", "hang", "crash", "error", "interrupted", "unknown"});

constexpr auto kKinds = std::to_array<std::string_view>({"wrong-launcher",
                                                         "configuration",
                                                         "resource-limit",
                                                         "unloaded-library",
                                                         "symbol-clash",
                                                         "abi-mismatch",
                                                         "shm-exhausted",
                                                         "segment-gone",
                                                         "unregistered-address",
                                                         "stale-mkey",
                                                         "out-of-bounds",
                                                         "buffer-released",
                                                         "stack-overflow",
                                                         "rank-killed",
                                                         "rank-exited",
                                                         "completion-error",
                                                         "signal",
                                                         "rank-stopped",
                                                         "lock-held",
                                                         "flush-stalled",
                                                         "wait-unsatisfied",
                                                         "collective-mismatch",
                                                         "rank-outside",
                                                         "unmatched-message",
                                                         "deadlock",
                                                         "library-error",
                                                         "stall"});
static_assert(kKinds.size() == static_cast<size_t>(Kind::stall) + 1);

}  // namespace

std::string_view name(Outcome outcome) { return kOutcomes[static_cast<size_t>(outcome)]; }

std::string_view name(Kind kind) { return kKinds[static_cast<size_t>(kind)]; }

Kind kind_named(std::string_view name) {
  return static_cast<Kind>(std::find(kKinds.begin(), kKinds.end() - 1, name) - kKinds.begin());
}

}  // namespace ranktape::job
