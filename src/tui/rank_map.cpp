#include "tui/rank_map.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantities.h"
#include "tui/heat_scale.h"
#include "tui/view.h"

namespace ranktape::tui {
namespace {

// In the order in which they win a cell of the map that several ranks share.
constexpr auto kStates = std::to_array<std::pair<std::string_view, const char*>>({{"crashed", "X"},
                                                                                  {"aborted", "X"},
                                                                                  {"exited", "X"},
                                                                                  {"killed", "X"},
                                                                                  {"lost", "X"},
                                                                                  {"stopped", "T"},
                                                                                  {"outside", "o"},
                                                                                  {"polling", "p"},
                                                                                  {"waiting", "w"},
                                                                                  {"running", "r"},
                                                                                  {"finished", "f"}});

size_t urgency(const Row& row) {
  return static_cast<size_t>(std::find_if(kStates.begin(), kStates.end() - 1,
                                          [&](const auto& state) { return state.first == row.state; }) -
                             kStates.begin());
}

void add_state_mark(Line& line, const Screen& screen, size_t state) {
  line.add(screen.has_colors && screen.has_unicode ? "■" : kStates[state].second,
           look_of_state(kStates[state].first));
}

struct Heat {
  const char* unicode;
  const char* ascii;
  Ink ink;
};
constexpr std::array<Heat, HeatScale::kHottest + 1> kHeats{{{"·", ".", Ink::blue},
                                                            {"░", "-", Ink::cyan},
                                                            {"▒", "+", Ink::green},
                                                            {"▓", "*", Ink::yellow},
                                                            {"█", "#", Ink::red}}};

void add_heat_mark(Line& line, const Screen& screen, int heat) {
  const Heat& mark = kHeats[static_cast<size_t>(heat)];
  line.add(screen.glyph(mark.unicode, mark.ascii), {mark.ink});
}

// Null if none of them has been timed.
const Row* least_waiting(std::span<const Row> rows) {
  const Row* least = nullptr;
  for (const Row& row : rows)
    if (const tape::Timing& timing = row.rank->timing;
        timing.seconds > 0 && (least == nullptr || timing.recent_share < least->rank->timing.recent_share))
      least = &row;
  return least;
}

struct Grid {
  int label_columns;
  size_t cells_across;
  std::vector<std::span<const Row>> cells;
};

Grid grid_of(const Snapshot& snapshot, const Screen& screen) {
  const std::span<const Row> rows = snapshot.rows;
  const int label = static_cast<int>(snapshot.label(rows.back().id()).size()) + 1;
  Grid grid{label, static_cast<size_t>(std::max((screen.width - label - 2) / 8 * 8, 1)), {}};
  const size_t most = grid.cells_across * static_cast<size_t>(std::clamp(screen.height / 6, 1, 10));
  const size_t each = (rows.size() + most - 1) / most;
  for (size_t first = 0; first < rows.size(); first += each)
    grid.cells.push_back(rows.subspan(first, std::min(each, rows.size() - first)));
  return grid;
}

// `add_cell` is given a line and the cell's ranks, and `add_legend` a line.
template <typename AddCell, typename AddLegend>
void draw_map(const Snapshot& snapshot, Screen& screen, AddCell add_cell, AddLegend add_legend) {
  const Grid grid = grid_of(snapshot, screen);
  for (size_t i = 0; i < grid.cells.size(); i++) {
    if (i % grid.cells_across == 0)
      screen.lines.emplace_back()
          .add_cell(snapshot.label(grid.cells[i][0].id()), grid.label_columns, {Ink::dim}, true)
          .add(" ");
    add_cell(screen.lines.back(), grid.cells[i]);
    if (snapshot.rows.size() * 2 <= grid.cells_across) screen.lines.back().add(" ");
  }
  Line& legend = screen.lines.emplace_back().pad_to(grid.label_columns + 1);
  add_legend(legend);
  if (const size_t each = grid.cells[0].size(); each > 1)
    legend.add(fmt::format("({} ranks a cell)", each), {Ink::dim});
}

}  // namespace

void draw_state_map(const Snapshot& snapshot, Screen& screen) {
  std::array<size_t, kStates.size()> counts{};
  const auto add_cell = [&](Line& line, std::span<const Row> rows) {
    for (const Row& row : rows) counts[urgency(row)]++;
    if (std::ranges::any_of(rows, &Row::is_culprit)) {
      line.add("!", {Ink::red, true});
    } else {
      add_state_mark(line, screen, urgency(*std::ranges::min_element(rows, {}, urgency)));
    }
  };
  draw_map(snapshot, screen, add_cell, [&](Line& legend) {
    for (size_t state = kStates.size(); state-- > 0;) {
      if (counts[state] == 0) continue;
      add_state_mark(legend, screen, state);
      legend.add(fmt::format(" {} {}  ", counts[state], kStates[state].first));
    }
    if (std::ranges::any_of(snapshot.rows, &Row::is_culprit))
      legend.add("!", {Ink::red, true}).add(" at fault  ");
  });
}

void draw_waiting_map(const Snapshot& snapshot, Screen& screen) {
  std::vector<float> shares;
  for (const std::span<const Row> cell : grid_of(snapshot, screen).cells)
    if (const Row* least = least_waiting(cell)) shares.push_back(least->rank->timing.recent_share);
  const HeatScale scale(std::move(shares));
  const auto add_cell = [&](Line& line, std::span<const Row> rows) {
    if (const Row* least = least_waiting(rows)) {
      add_heat_mark(line, screen, scale.heat(least->rank->timing.recent_share));
    } else {
      line.add(" ");
    }
  };
  draw_map(snapshot, screen, add_cell, [&](Line& legend) {
    legend.add("in MPI: ");
    for (int heat = scale.heat(0); heat > 0; heat--) {
      add_heat_mark(legend, screen, heat);
      legend.add(fmt::format(" <{}  ", percent_text(scale.limit(heat))));
    }
    add_heat_mark(legend, screen, 0);
    legend.add(" usual  ");
  });
  const Row* least = least_waiting(snapshot.rows);
  if (least == nullptr || scale.heat(least->rank->timing.recent_share) == 0) return;
  const std::string words = "  least: rank " + snapshot.label(least->id());
  if (Line& legend = screen.lines.back(); legend.columns() + std::ssize(words) <= screen.width)
    legend.add(words);
}

}  // namespace ranktape::tui
