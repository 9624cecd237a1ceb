#include "watch/work_meter.h"

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "host/procfs.h"
#include "tape/format/clock.h"

namespace ranktape::watch {
namespace {

constexpr uint64_t kLookPeriod = 150 * kMillisecond;
// An idle process may use one part in this many of a processor.
constexpr uint64_t kIdleParts = 30;
// The kernel counts in units of 10 ms.
constexpr uint64_t kLeastWork = 30 * kMillisecond;

}  // namespace

void WorkMeter::update(int32_t pid) {
  const uint64_t now = tape::clock_ns();
  if (now - looked_at_ < kLookPeriod) return;
  const uint64_t elapsed = now - std::exchange(looked_at_, now);
  std::vector<int32_t> family = host::descendants_of(pid);
  family.push_back(pid);
  uint64_t processor_ns = 0;
  uint64_t bytes = 0;
  for (const int32_t one : family) {
    const std::optional<host::TaskStatus> status = host::process_status(one);
    // The host's watcher may be a rank's child.
    if (!status || status->name.starts_with("ranktape")) continue;
    processor_ns += status->processor_ns;
    bytes += host::transferred_bytes(one);
  }
  const bool has_child_ended = processor_ns < processor_ns_;
  excess_ns_ += has_child_ended ? kLeastWork : processor_ns - processor_ns_;
  excess_ns_ -= std::min(excess_ns_, has_child_ended ? 0 : elapsed / kIdleParts);
  processor_ns_ = processor_ns;
  const std::string place = host::place_of_sleep(pid);
  const bool has_moved = !place.empty() && std::exchange(place_, place) != place;
  if (std::exchange(bytes_, bytes) == bytes && !has_moved && excess_ns_ < kLeastWork) return;
  signs_++;
  excess_ns_ = 0;
}

}  // namespace ranktape::watch
