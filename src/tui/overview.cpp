// The first page: the finding, a map of all ranks, and their table.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/quantities.h"
#include "base/rank_lists.h"
#include "tui/rank_map.h"
#include "tui/rank_table.h"
#include "tui/view.h"

namespace ranktape::tui {
namespace {

constexpr size_t kMostUngrouped = 16;

void draw_finding(const Session& session, Screen& screen, size_t entries) {
  const std::vector<job::Finding>& findings = session.snapshot().diagnosis.findings;
  // A short table leaves it more.
  const int map =
      session.snapshot().rows.size() < static_cast<size_t>(screen.width) - 16 ? 1 : screen.height / 6;
  const int below = static_cast<int>(std::min<size_t>(entries, 1000)) + map + 5;
  const auto room = static_cast<size_t>(std::max({screen.height / 3 - 1, screen.room() - below, 2}));
  const bool has_error = !findings.empty() && findings[0].is_error() && !session.picture.is_gone;
  std::vector<Line> lines = has_error ? finding_lines(session.snapshot(), findings[0], screen.width, true)
                                      : outcome_lines(session.picture, screen.width);
  if (has_error && lines.size() > room)
    lines = finding_lines(session.snapshot(), findings[0], screen.width, false);
  lines.resize(std::min(lines.size(), room));
  screen.lines.insert(screen.lines.end(), lines.begin(), lines.end());
  std::vector<std::string> more;
  if (const size_t others = findings.size() - (has_error ? 1 : 0); others != 0)
    more.push_back(counted(others, has_error ? "more finding" : "warning"));
  if (!session.picture.notes.empty()) more.push_back(counted(session.picture.notes.size(), "note"));
  if (!more.empty())
    screen.lines.emplace_back(fmt::format(" {}, under Findings", fmt::join(more, " and ")),
                              Look{Ink::yellow});
}

std::string rate_text(double rate) {
  if (rate >= 1e6) return fmt::format("{:.1f}M", rate / 1e6);
  if (rate >= 1e4) return fmt::format("{:.0f}k", rate / 1e3);
  return rate > 0 && rate < 10 ? fmt::format("{:.1f}", rate) : fmt::format("{:.0f}", rate);
}

std::string time_text(uint64_t ns) {
  const uint64_t seconds = ns / kSecond;
  if (seconds < 120) return ns < kSecond / 5 ? "" : fmt::format("{:.1f}s", static_cast<double>(ns) / kSecond);
  return seconds < 6000 ? fmt::format("{}m{:02}s", seconds / 60, seconds % 60)
                        : fmt::format("{}h{:02}m", seconds / 3600, seconds % 3600 / 60);
}

using Cells = std::array<std::string, 8>;

Cells cells_of(const Snapshot& snapshot, const Entry& entry) {
  const Row& row = *entry.rows[0];
  Cells cells{
      snapshot.label(row.id()), row.rank->host->name,
      std::string(row.state),   row.call,
      time_text(entry.time_ns), awaited_text(row),
      rate_text(entry.rate),    row.rank->timing.seconds > 0 ? percent_text(entry.waiting_share) : ""};
  if (entry.rows.size() == 1) return cells;
  std::vector<int32_t> ranks;
  std::set<std::string_view> hosts;
  for (const Row* other : entry.rows) {
    ranks.push_back(other->rank->rank);
    hosts.insert(other->rank->host->name);
    if (other->awaited != row.awaited) cells[5] = "various";
  }
  const std::string list =
      (snapshot.job.worlds.size() > 1 ? fmt::format("{}:", row.rank->world) : "") + rank_list(ranks);
  cells[0] = list.size() <= 18 ? list : counted(ranks.size(), "rank");
  if (hosts.size() > 1) cells[1] = counted(hosts.size(), "host");
  return cells;
}

class Overview : public View {
 public:
  void draw(Session& session, Screen& screen, Wants& /*wants*/) override {
    update(session);
    draw_finding(session, screen, entries_.size());
    if (session.snapshot().rows.empty()) return;
    screen.lines.emplace_back();
    (shows_waiting_ ? draw_waiting_map : draw_state_map)(session.snapshot(), screen);
    screen.lines.emplace_back();
    draw_table(screen);
  }

  bool press(Session& session, int key) override {
    update(session);
    if (typing_ != Typing::nothing) return type(session, key);
    if (scroll_.press(key)) return choose(session, scroll_.cursor);
    switch (key) {
      case kEnter:
      case kRight:
        if (const Row* row = session.focus(); row != nullptr && !entries_.empty()) session.open(row->id());
        return true;
      case 'a': groups_ = !shown_.is_grouped; return true;
      case 'm': shows_waiting_ = !shows_waiting_; return true;
      case 'o':
        wanted_.order = static_cast<Order>((static_cast<int>(wanted_.order) + 1) %
                                           (static_cast<int>(Order::waiting) + 1));
        wanted_.is_reversed = false;
        return true;
      case 'O': wanted_.is_reversed = !wanted_.is_reversed; return true;
      case '/':
        search_.clear();
        typing_ = Typing::search;
        return true;
      case 'f': typing_ = Typing::filter; return true;
      case 'n': return find(session, 1, 1);
      case 'N': return find(session, -1, 1);
      case kEscape: wanted_.filter.clear(); return true;
      default: return false;
    }
  }

  std::string_view keys() const override {
    return "Enter|open|w|awaited|s|stacks|/|search|f|filter|o|sort|a|alike|m|map|p|pause|S|save";
  }

  std::optional<std::string> prompt() const override {
    if (typing_ == Typing::nothing) return std::nullopt;
    return typing_ == Typing::search ? "Search: " + search_ : "Filter: " + wanted_.filter;
  }

 private:
  enum class Typing : uint8_t { nothing, search, filter };

  void update(Session& session) {
    wanted_.is_grouped = groups_.value_or(session.snapshot().rows.size() > kMostUngrouped);
    if (snapshot_ != session.picture.snapshot || shown_ != wanted_) {
      snapshot_ = session.picture.snapshot;
      shown_ = wanted_;
      entries_ = arrange(*snapshot_, shown_);
    }
    const Row* focus = session.focus();
    const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
      return std::binary_search(entry.rows.begin(), entry.rows.end(), focus);
    });
    scroll_.cursor = static_cast<int>(found - entries_.begin());
    if (found == entries_.end()) choose(session, scroll_.cursor = 0);
  }

  bool choose(Session& session, int index) const {
    if (!entries_.empty())
      session.chosen = entries_[std::min(static_cast<size_t>(index), entries_.size() - 1)].rows[0]->id();
    return true;
  }

  bool find(Session& session, int direction, int first_step) const {
    const Pattern pattern(search_);
    const auto count = static_cast<int>(entries_.size());
    for (int step = first_step; step < count + first_step; step++) {
      for (const Row* row :
           entries_[static_cast<size_t>((scroll_.cursor + direction * step + count) % count)].rows) {
        if (!pattern.matches(*row)) continue;
        session.chosen = row->id();
        return true;
      }
    }
    session.message = fmt::format("No rank matches \"{}\".", search_);
    return true;
  }

  bool type(Session& session, int key) {
    std::string& text = typing_ == Typing::search ? search_ : wanted_.filter;
    if (key == kEscape) text.clear();
    if (key == kBackspace) {
      while (!text.empty() && (text.back() & 0xc0) == 0x80) text.pop_back();
      if (!text.empty()) text.pop_back();
    }
    if (key >= ' ' && key <= UINT8_MAX) text += static_cast<char>(key);
    if (typing_ == Typing::search && key != kEscape) find(session, 1, 0);
    if (key == kEscape || key == kEnter) typing_ = Typing::nothing;
    return true;
  }

  void draw_table(Screen& screen) {
    if (!shown_.filter.empty())
      screen.lines.back() =
          Line(fmt::format(" {} for \"{}\". Esc shows all.", counted(entries_.size(), "row"), shown_.filter),
               {Ink::yellow});
    scroll_.fit(entries_.size(), screen.room() - 1);
    std::vector<Cells> table{{"RANK", "HOST", "STATE", "CALL", "TIME", "WAITS FOR", "MSG/S", "MPI"}};
    if (shown_.order != Order::oddity)
      table[0][static_cast<size_t>(shown_.order) - 1] +=
          shown_.is_reversed ? screen.glyph("▲", "^") : screen.glyph("▼", "v");
    const auto top = static_cast<size_t>(scroll_.top);
    for (size_t i = top; i < entries_.size() && table.size() <= static_cast<size_t>(scroll_.page); i++)
      table.push_back(cells_of(*snapshot_, entries_[i]));

    std::array<int, 8> widths{};
    for (const Cells& cells : table)
      for (size_t i = 0; i < cells.size(); i++) widths[i] = std::max(widths[i], Line(cells[i]).columns());
    const auto width_with = [&](size_t columns, int space) {
      return std::accumulate(widths.begin(), widths.begin() + columns,
                             2 + (static_cast<int>(columns) - 1) * space);
    };
    // The call gets what is left, and has the better claim. The last column is the first to go.
    const bool keeps_last = width_with(widths.size(), 1) <= screen.width || shown_.order == Order::waiting;
    const size_t columns = widths.size() - (keeps_last ? 0 : 1);
    const int gap = width_with(columns, 2) <= screen.width ? 2 : 1;
    const auto spare = [&] { return screen.width - width_with(columns, gap); };
    widths[5] = std::max(widths[5] + std::min(spare(), 0), std::min(widths[5], 10));
    widths[1] = std::max(widths[1] + std::min(spare(), 0), std::min(widths[1], 9));
    widths[3] = std::max(widths[3] + std::min(spare(), 0), 4);

    for (size_t index = 0; index < table.size(); index++) {
      const Row* row = index > 0 ? entries_[top + index - 1].rows[0] : nullptr;
      const Look look = row == nullptr ? Look{Ink::green, true} : row->is_culprit ? Look{Ink::red} : Look{};
      Line& line = screen.lines.emplace_back(row != nullptr && row->is_culprit ? "! " : "  ", look);
      for (size_t i = 0; i < columns; i++)
        line.add_cell(table[index][i], widths[i], i == 2 && row != nullptr ? look_of_state(row->state) : look,
                      i == 4 || i >= 6)
            .pad_to(line.columns() + gap, look);
      line.pad_to(screen.width, look);
      if (index > 0 && static_cast<int>(top + index - 1) == scroll_.cursor) line.select(screen.width);
    }
  }

  std::shared_ptr<const Snapshot> snapshot_;  // that the entries point into
  std::vector<Entry> entries_;
  Arrangement wanted_;
  Arrangement shown_;
  std::optional<bool> groups_;
  bool shows_waiting_ = false;
  std::string search_;
  Typing typing_ = Typing::nothing;
  Scroll scroll_;
};

}  // namespace

std::unique_ptr<View> make_overview() { return std::make_unique<Overview>(); }

}  // namespace ranktape::tui
