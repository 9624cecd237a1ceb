#include "watch/work_meter.h"

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "host/procfs.h"
#include "tape/format/clock.h"

namespace ranktape::watch {
namespace {

// The longer it has been idle, the less often it is looked at.
constexpr uint64_t kShortestPeriod = 150 * kMillisecond;
constexpr uint64_t kLongestPeriod = kSecond;
constexpr uint64_t kLooksPerIdleTime = 20;
// An idle process may use one part in this many of a processor.
constexpr uint64_t kIdleParts = 30;
// The kernel counts in units of 10 ms.
constexpr uint64_t kLeastWork = 30 * kMillisecond;

}  // namespace

void WorkMeter::Usage::add(int32_t pid) {
  const std::optional<host::TaskStatus> status = host::process_status(pid);
  // The host's watcher may be a rank's child.
  if (!status || status->name.starts_with("ranktape")) return;
  processor_ns += status->processor_ns;
  bytes += host::transferred_bytes(pid);
}

bool WorkMeter::Gauge::shows_work(const Usage& now, uint64_t elapsed_ns) {
  const Usage before = std::exchange(last, now).value_or(now);
  const bool has_one_ended = now.processor_ns < before.processor_ns;
  if (!has_one_ended) excess_ns += now.processor_ns - before.processor_ns;
  excess_ns -= std::min(excess_ns, elapsed_ns / kIdleParts);
  if (!has_one_ended && now.bytes == before.bytes && excess_ns < kLeastWork) return false;
  excess_ns = 0;
  return true;
}

// Finding the children takes a read for each thread, so that is done only while the rank itself is idle.
bool WorkMeter::has_worked(int32_t pid, uint64_t elapsed_ns) {
  Usage usage;
  usage.add(pid);
  const std::string place = host::place_of_sleep(pid);
  const bool has_moved = !place.empty() && std::exchange(place_, place) != place;
  if (own_.shows_work(usage, elapsed_ns) || has_moved) {
    children_ = {};
    return true;
  }
  usage = {};
  for (const int32_t child : host::descendants_of(pid)) usage.add(child);
  return children_.shows_work(usage, elapsed_ns);
}

void WorkMeter::update(int32_t pid) {
  const uint64_t now = tape::clock_ns();
  if (now - looked_at_ < std::clamp((now - worked_at_) / kLooksPerIdleTime, kShortestPeriod, kLongestPeriod))
    return;
  if (!has_worked(pid, now - std::exchange(looked_at_, now)) && worked_at_ != 0) return;
  worked_at_ = now;
  signs_++;
}

}  // namespace ranktape::watch
