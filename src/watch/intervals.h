// How often a watcher looks and writes. It does both less often as the job grows, to spare the host and the
// file system.
#pragma once

#include <algorithm>
#include <cmath>

#include "tape/format/clock.h"

namespace ranktape::watch {

struct Intervals {
  size_t ranks_here = 1;
  size_t ranks_in_all = 1;
  uint64_t longest_wait_ns = 0;
  uint64_t write_cost_ns = 0;  // the processor time that the last state took

  bool is_alert() const { return longest_wait_ns >= kSecond; }

  uint64_t tick_ns() const {
    return std::clamp<uint64_t>(ranks_here * (is_alert() ? 2 : 8) * kMillisecond, 100 * kMillisecond,
                                kSecond);
  }

  // On average. A young job needs frequent looks to tell anything, and an old one has had enough of them.
  uint64_t look_period_ns(uint64_t age_ns) const {
    return std::clamp(age_ns / 1000, tick_ns() / 4, tick_ns());
  }

  // How often the kernel's counters of processor time and of TCP are read.
  uint64_t counter_period_ns(uint64_t age_ns) const {
    return std::clamp(age_ns / 4, std::min(20 * tick_ns(), 5 * kSecond), 120 * kSecond);
  }

  // How often /proc is read for a process that keeps making calls. Zero means at every tick.
  uint64_t status_period_ns() const { return ranks_here > 16 ? 5 * tick_ns() : 0; }

  uint64_t write_period_ns(bool is_waiting) const {
    const double hosts =
        static_cast<double>(ranks_in_all) / static_cast<double>(std::max<size_t>(ranks_here, 1));
    const double crowd = std::sqrt(std::max(hosts / 16, 1.0));
    const auto usual = static_cast<uint64_t>(crowd * (is_waiting ? 0.4 : 3.0) * kSecond);
    return std::max(usual, std::min(write_cost_ns * (is_alert() ? 20 : 300), 20 * kSecond));
  }

  // Each look at the requests lists a directory of the shared file system. Zero means at every tick.
  uint64_t request_period_ns() const {
    return ranks_in_all > 16 * ranks_here ? std::min(write_period_ns(true) / 4, kSecond) : 0;
  }
};

}  // namespace ranktape::watch
