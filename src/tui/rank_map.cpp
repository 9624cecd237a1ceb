#include "tui/rank_map.h"

#include <fmt/format.h>

#include <algorithm>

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
// For each fifth of the time in calls.
constexpr auto kHeats = std::to_array<Heat>({{"█", "#", Ink::red},
                                             {"▓", "*", Ink::yellow},
                                             {"▒", "+", Ink::green},
                                             {"░", "-", Ink::cyan},
                                             {"·", ".", Ink::blue}});

void add_heat_mark(Line& line, const Screen& screen, size_t heat) {
  line.add(screen.glyph(kHeats[heat].unicode, kHeats[heat].ascii), {kHeats[heat].ink});
}

// `add_cell` is given a line and the cell's ranks, and `add_legend` a line.
template <typename AddCell, typename AddLegend>
void draw_map(const Snapshot& snapshot, Screen& screen, AddCell add_cell, AddLegend add_legend) {
  const std::vector<Row>& rows = snapshot.rows;
  const int label = static_cast<int>(snapshot.label(rows.back().id()).size()) + 1;
  const auto across = static_cast<size_t>(std::max((screen.width - label - 2) / 8 * 8, 1));
  const size_t cells = across * static_cast<size_t>(std::clamp(screen.height / 6, 1, 10));
  const size_t each = (rows.size() + cells - 1) / cells;
  for (size_t first = 0; first < rows.size(); first += each) {
    if (first / each % across == 0)
      screen.lines.emplace_back()
          .add_cell(snapshot.label(rows[first].id()), label, {Ink::dim}, true)
          .add(" ");
    add_cell(screen.lines.back(), std::span(rows).subspan(first, std::min(each, rows.size() - first)));
    if (rows.size() * 2 <= across) screen.lines.back().add(" ");
  }
  Line& legend = screen.lines.emplace_back().pad_to(label + 1);
  add_legend(legend);
  if (each > 1) legend.add(fmt::format("({} ranks a cell)", each), {Ink::dim});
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
  const auto add_cell = [&](Line& line, std::span<const Row> rows) {
    std::optional<float> least;
    for (const Row& row : rows)
      if (const tape::Timing& timing = row.rank->timing; timing.seconds > 0)
        least = std::min(least.value_or(1), timing.recent_share);
    if (least) {
      add_heat_mark(line, screen, std::min(static_cast<size_t>(*least * kHeats.size()), kHeats.size() - 1));
    } else {
      line.add(" ");
    }
  };
  draw_map(snapshot, screen, add_cell, [&](Line& legend) {
    legend.add("in MPI: ");
    for (size_t heat = 0; heat < kHeats.size(); heat++) {
      add_heat_mark(legend, screen, heat);
      legend.add(fmt::format(" {}%+  ", 100 * heat / kHeats.size()));
    }
  });
}

}  // namespace ranktape::tui
