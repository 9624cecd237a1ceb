#include "tui/heat_scale.h"

#include <gtest/gtest.h>

#include <random>

namespace ranktape::unit {
namespace {

// The cells of 10,000 ranks, 20 in each, whose shares are as noisy as a hundred looks leave them.
std::vector<float> noisy_cells(double share_in_calls) {
  std::seed_seq seed{1};
  std::mt19937 chance(seed);
  std::binomial_distribution looks_inside(100, share_in_calls);
  std::vector<float> cells(500, 1);
  for (float& cell : cells)
    for (int rank = 0; rank < 20; rank++)
      cell = std::min(cell, static_cast<float>(looks_inside(chance)) / 100);
  return cells;
}

ptrdiff_t hot_cells(const std::vector<float>& cells) {
  const tui::HeatScale scale(cells);
  return std::ranges::count_if(cells, [&](float share) { return scale.heat(share) > 2; });
}

TEST(HeatScale, AStragglerIsTheOnlyHotCell) {
  for (const double share : {0.35, 0.6, 0.95}) {
    std::vector<float> cells = noisy_cells(share);
    cells[333] = 0.02F;
    EXPECT_EQ(tui::HeatScale(cells).heat(cells[333]), tui::HeatScale::kHottest) << share;
    EXPECT_EQ(hot_cells(cells), 1) << share;
  }
}

TEST(HeatScale, ALevelJobHasNoHotCell) {
  for (const double share : {0.01, 0.1, 0.5, 0.9}) EXPECT_EQ(hot_cells(noisy_cells(share)), 0) << share;
  EXPECT_EQ(tui::HeatScale({}).heat(0), 0);
}

TEST(HeatScale, OfTwoRanksTheOneThatWaitsIsTypical) { EXPECT_EQ(hot_cells({0.7F, 0}), 1); }

}  // namespace
}  // namespace ranktape::unit
