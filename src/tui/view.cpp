#include "tui/view.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantities.h"
#include "base/rank_lists.h"

namespace ranktape::tui {

const Row* Session::focus() const {
  const std::vector<Row>& rows = snapshot().rows;
  if (const Row* row = chosen ? snapshot().find(*chosen) : nullptr) return row;
  for (const job::Finding& finding : snapshot().diagnosis.findings)
    if (const Row* row = (finding.is_error() || finding.is_slowness) && !finding.culprits.empty()
                             ? snapshot().find({finding.world, finding.culprits[0]})
                             : nullptr)
      return row;
  return rows.empty() ? nullptr : rows.data();
}

void Session::follow_wait() {
  const Row* row = focus();
  if (row == nullptr) return;
  const Row* next = nullptr;
  for (const int32_t rank : row->awaited) {
    const Row* awaited = snapshot().find({row->rank->world, rank});
    if (awaited != nullptr && awaited != row && (next == nullptr || awaited->is_culprit > next->is_culprit))
      next = awaited;
  }
  if (next != nullptr) {
    chosen = next->id();
  } else {
    message = fmt::format("Rank {} waits for no other rank that was recorded.", snapshot().label(row->id()));
  }
}

bool Scroll::press(int key) {
  switch (key) {
    case kUp: cursor--; break;
    case kDown: cursor++; break;
    case kPageUp: cursor -= page; break;
    case kPageDown: cursor += page; break;
    case kHome: cursor = 0; break;
    case kEnd: cursor = INT32_MAX / 2; break;
    default: return false;
  }
  cursor = std::max(cursor, 0);
  stays_at_end = key == kEnd;
  return true;
}

void Scroll::fit(size_t count, int room) {
  page = std::max(room, 1);
  cursor = std::max(std::min(cursor, static_cast<int>(count) - 1), 0);
  top = std::max(std::min(std::clamp(top, cursor - page + 1, cursor), static_cast<int>(count) - page), 0);
}

void Scroll::draw(const std::vector<Line>& lines, Screen& screen) {
  page = std::max(screen.room(), 1);
  const int count = static_cast<int>(lines.size());
  cursor = std::max(std::min(stays_at_end ? count : cursor, count - page), 0);
  for (int i = cursor; i < count && screen.room() > 0; i++)
    screen.lines.push_back(lines[static_cast<size_t>(i)]);
  if (const int hidden = count - cursor - page; hidden > 0 && page > 1)
    screen.lines.back() =
        Line(fmt::format(" {} {} more lines", screen.glyph("↓", "v"), hidden + 1), {Ink::dim});
}

Look look_of_state(std::string_view state) {
  if (state == "running") return {Ink::green};
  if (state == "waiting") return {Ink::yellow};
  if (state == "polling") return {Ink::cyan};
  if (state == "outside") return {Ink::blue};
  if (state == "stopped") return {Ink::magenta};
  return {state == "finished" ? Ink::dim : Ink::red};
}

std::string awaited_text(const Row& row) {
  constexpr size_t kMostListed = 256;
  if (row.awaited.empty()) return "";
  const std::string list = row.awaited.size() <= kMostListed ? rank_list(row.awaited.list()) : "";
  return !list.empty() && list.size() <= 24 ? list : counted(row.awaited.size(), "rank");
}

}  // namespace ranktape::tui
