// Times a step of a link's test.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/units.h"
#include "tape/format/clock.h"

namespace ranktape::check {

template <typename Step>
double median_ns(Step step) {
  constexpr uint64_t kTimePerFigure = 40 * kMillisecond;
  constexpr size_t kLeastSamples = 5;
  std::vector<uint64_t> times;
  for (uint64_t now = tape::clock_ns(), end = now + kTimePerFigure;
       times.size() < kLeastSamples || now < end;) {
    step();
    const uint64_t before = std::exchange(now, tape::clock_ns());
    times.push_back(now - before);
  }
  std::sort(times.begin(), times.end());
  return static_cast<double>(times[times.size() / 2]);
}

}  // namespace ranktape::check
