// The scale of the map of waiting.
#pragma once

#include <algorithm>
#include <vector>

namespace ranktape::tui {

// Heat is how much less a cell waits than the typical one. A fixed scale would not do: in a job that seldom
// waits all cells would be hot, and so would they where each is the least of many noisy shares.
class HeatScale {
 public:
  static constexpr int kHottest = 4;

  // Of each cell, its share of time in calls.
  explicit HeatScale(std::vector<float> shares) {
    std::ranges::sort(shares);
    typical_ = shares.empty() ? 0 : shares[shares.size() / 2];
  }

  // A share below this has that heat or more.
  float limit(int heat) const {
    constexpr float kNoise = 0.05F;
    return typical_ - static_cast<float>(heat) * std::max(typical_ / (kHottest + 1), kNoise);
  }

  int heat(float share) const {
    int found = 0;
    while (found < kHottest && share < limit(found + 1)) found++;
    return found;
  }

 private:
  float typical_;
};

}  // namespace ranktape::tui
