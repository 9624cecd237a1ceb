// The timeline: a lane for each rank, to zoom and pan.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/quantities.h"
#include "report/decoder.h"
#include "tui/view.h"

namespace ranktape::tui {
namespace {

using report::Slice;
using report::Trace;

constexpr double kLeastColumnNs = 10;

struct Cell {
  std::string text = " ";
  Look look;
  double weight = 0;  // a column shows the call that takes most of it
};

Ink ink_of(const Slice& slice) {
  const tape::Role role = tape::role(slice.begin.event.call);
  if (!slice.has_returned) return Ink::red;
  if (tape::is_collective(role)) return Ink::magenta;
  if (tape::is_message(role) || tape::is_on_requests(role)) return Ink::green;
  return tape::is_one_sided(role) || tape::layer_of(slice.begin.event.call) != tape::Layer::mpi ? Ink::cyan
                                                                                                : Ink::blue;
}

std::string_view short_name(const Slice& slice) {
  const std::string_view name = tape::info(slice.begin.event.call).name;
  return name.substr(name.find('_') + 1);
}

// The call that is under way at `time`, or else the one nearest to it.
const Slice* call_near(const Trace& trace, double time) {
  const Slice* nearest = nullptr;
  double least = INFINITY;
  for (const Slice& slice : trace.slices) {
    const double distance =
        std::max({static_cast<double>(slice.begin.time) - time, time - static_cast<double>(slice.end), 0.0});
    if (!slice.is_call || distance > least) continue;
    least = distance;
    nearest = &slice;
  }
  return nearest;
}

class Lanes : public View {
 public:
  void draw(Session& session, Screen& screen, Wants& wants) override {
    const Snapshot& snapshot = session.snapshot();
    if (snapshot.rows.empty()) return screen.lines.push_back(Line(" No rank has been recorded."));
    order(session);
    scroll_.fit(rows_.size(), screen.room() - 6);
    const auto rows = std::span(rows_).subspan(static_cast<size_t>(scroll_.top),
                                               std::min(rows_.size(), static_cast<size_t>(scroll_.page)));
    traces_.clear();
    for (const Row* row : rows) {
      wants.traces.push_back(row->id());
      if (const Trace* trace = trace_of(session, row)) traces_.push_back(trace);
    }
    const int label = static_cast<int>(snapshot.label(snapshot.rows.back().id()).size()) + 3;
    columns_ = std::max(screen.width - label - 1, 8);
    if (follows_) show_last_moments();

    draw_axis(screen, label);
    const bool has_gaps = screen.room() - 4 >= 2 * static_cast<int>(rows.size());
    for (const Row* row : rows) {
      const bool is_chosen = row == session.focus();
      Line& line = screen.lines.emplace_back(row->is_culprit ? "!" : " ", Look{Ink::red});
      line.add_cell(snapshot.label(row->id()) + " ", label - 2,
                    {row->is_culprit ? Ink::red : Ink::plain, is_chosen}, true)
          .add(" ");
      const Trace* trace = trace_of(session, row);
      for (const Cell& cell : trace != nullptr ? cells_of(*trace, screen) : std::vector<Cell>())
        line.add(cell.text, cell.look);
      if (trace == nullptr) line.add("Reading...", {Ink::dim});
      if (has_gaps)
        screen.lines.emplace_back()
            .pad_to(label + column_of(cursor_))
            .add(screen.glyph("│", "|"), {Ink::dim});
    }
    draw_key(screen);
    draw_details(session, screen);
  }

  bool press(Session& session, int key) override {
    if (session.snapshot().rows.empty()) return false;
    order(session);
    if (scroll_.press(key)) {
      session.chosen = rows_[std::min(static_cast<size_t>(scroll_.cursor), rows_.size() - 1)]->id();
      return true;
    }
    const double width = column_ns_ * columns_;
    switch (key) {
      case kEnter: session.page = Page::rank; return true;
      case 'e': follows_ = true; return true;
      case kLeft: cursor_ -= column_ns_; break;
      case kRight: cursor_ += column_ns_; break;
      case 'H':
        cursor_ -= width / 2;
        left_ -= width / 2;
        break;
      case 'L':
        cursor_ += width / 2;
        left_ += width / 2;
        break;
      case '+':
      case '=': zoom(0.5); break;
      case '-': zoom(2); break;
      case ',':
      case '.': step(trace_of(session, session.focus()), key == '.'); break;
      case '0':
        left_ = 0;
        column_ns_ =
            std::max(static_cast<double>(session.snapshot().age_ns) / (columns_ - 1), kLeastColumnNs);
        break;
      default: return false;
    }
    follows_ = false;
    const double end = static_cast<double>(session.snapshot().age_ns);
    column_ns_ = std::min(column_ns_, std::max(end / (columns_ - 1), kLeastColumnNs));
    cursor_ = std::clamp(cursor_, 0.0, end);
    if (cursor_ < left_ || cursor_ >= left_ + column_ns_ * columns_)
      left_ = cursor_ - column_ns_ * columns_ / 2;
    left_ = std::max(left_, 0.0);
    return true;
  }

  std::string_view keys() const override {
    return "+/-|zoom|h/l|move|H/L|pan|,/.|call|0|all|e|end|Enter|open|w|awaited|p|pause";
  }

 private:
  static const Trace* trace_of(const Session& session, const Row* row) {
    const auto found = session.picture.traces.find(row->id());
    return found != session.picture.traces.end() ? found->second.get() : nullptr;
  }

  void order(const Session& session) {
    rows_.clear();
    for (const Row& row : session.snapshot().rows) rows_.push_back(&row);
    std::stable_partition(rows_.begin(), rows_.end(), [](const Row* row) { return row->is_culprit; });
    scroll_.cursor = static_cast<int>(std::find(rows_.begin(), rows_.end(), session.focus()) - rows_.begin());
  }

  // A hang would otherwise be one long bar, with all that led to it in the first column.
  void show_last_moments() {
    constexpr int kCalls = 6;
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
    for (const Trace* trace : traces_) {
      int calls = 0;
      for (auto slice = trace->slices.rbegin(); slice != trace->slices.rend() && calls < kCalls; ++slice) {
        if (!slice->is_call) continue;
        last = std::max(last, slice->has_returned ? slice->end : slice->begin.time);
        // The start takes far longer than what follows it.
        const bool is_start = tape::role(slice->begin.event.call) == tape::Role::init && slice->has_returned;
        first = std::min(first, is_start ? slice->end : slice->begin.time);
        calls++;
      }
    }
    if (first > last) return;
    cursor_ = static_cast<double>(last);
    column_ns_ = std::max(static_cast<double>(last - first) / (0.7 * columns_), kLeastColumnNs);
    left_ = std::max(cursor_ - 0.72 * columns_ * column_ns_, 0.0);
  }

  void zoom(double factor) {
    const double scale = std::max(column_ns_ * factor, kLeastColumnNs);
    left_ = cursor_ - (cursor_ - left_) * scale / column_ns_;
    column_ns_ = scale;
  }

  void step(const Trace* trace, bool forward) {
    const double from = cursor_;
    for (const Slice& slice : trace != nullptr ? std::span(trace->slices) : std::span<const Slice>()) {
      const auto time = static_cast<double>(slice.begin.time);
      if (slice.is_call && (forward ? time > from && cursor_ == from : time < from)) cursor_ = time;
    }
  }

  double position(uint64_t time) const { return (static_cast<double>(time) - left_) / column_ns_; }
  int column_of(double time) const {
    return static_cast<int>(std::clamp((time - left_) / column_ns_, 0.0, columns_ - 1.0));
  }

  void paint(std::vector<Cell>& cells, const Slice& slice, const Screen& screen) const {
    const double begin = position(slice.begin.time);
    const double end = position(slice.end);
    if (end < 0 || begin >= columns_) return;
    const int first = column_of(static_cast<double>(slice.begin.time));
    const int last = column_of(static_cast<double>(slice.end));
    const std::string name = fmt::format("{}{}", short_name(slice), slice.has_returned ? "" : " ");
    // An edge parts two calls of one colour, where there is room for it.
    const int edge = last - first > 2 && begin >= 0 ? 1 : 0;
    for (int column = first; column <= last; column++) {
      const double share =
          std::min(end, column + 1.0) - std::max<double>(begin, column) + (slice.has_returned ? 1e-9 : 1);
      Cell& cell = cells[static_cast<size_t>(column)];
      // A call shows its initial even where its neighbour takes most of that column.
      const double weight = share + (column == first ? 1 : 0);
      if (weight <= cell.weight) continue;
      const auto index = static_cast<size_t>(column - first - edge);
      const char* filler = column < first + edge ? screen.glyph("▏", "|")
                           : !slice.has_returned ? ">"
                           : screen.has_colors   ? " "
                                                 : "=";
      cell = {index < name.size() ? name.substr(index, 1) : filler, {ink_of(slice), true}, weight};
    }
  }

  std::vector<Cell> cells_of(const Trace& trace, const Screen& screen) const {
    std::vector<Cell> cells(static_cast<size_t>(columns_));
    for (size_t column = 0; column < cells.size(); column++) {
      if (static_cast<double>(column) < position(trace.last_seen))
        cells[column] = {screen.glyph("·", "."), {Ink::dim}};
      if (static_cast<double>(column + 1) < position(trace.whole_from))
        cells[column] = {screen.glyph("░", "?"), {Ink::dim}};
    }
    const auto mark = [&](const report::Moment& moment) {
      if (moment.event.type == tape::EventType::signal_receive && position(moment.time) >= 0 &&
          position(moment.time) < columns_)
        cells[static_cast<size_t>(position(moment.time))] = {"*", {Ink::yellow, true}, INFINITY};
    };
    for (const Slice& slice : trace.slices) {
      if (slice.is_call) paint(cells, slice, screen);
      mark(slice.begin);
      for (const report::Moment& moment : slice.below) mark(moment);
    }
    return cells;
  }

  void draw_axis(Screen& screen, int label) const {
    const int digits = std::clamp(static_cast<int>(std::ceil(std::log10(1e9 / (column_ns_ * 10)))), 0, 9);
    const auto seconds = [&](double ns) { return fmt::format("{:.{}f}", ns / 1e9, digits); };
    const int spacing = std::max(static_cast<int>(seconds(left_ + column_ns_ * columns_).size()) + 6, 14);
    Line numbers;
    Line rule;
    rule.pad_to(label);
    for (int column = 0; column < columns_; column++) {
      const bool is_tick = column % spacing == 0 && column + spacing - 4 <= columns_;
      if (is_tick) numbers.pad_to(label + column).add(seconds(left_ + column * column_ns_) + " s");
      if (column == column_of(cursor_)) {
        rule.add(screen.glyph("▼", "v"), {Ink::strong});
      } else {
        rule.add(is_tick ? screen.glyph("┴", "+") : screen.glyph("─", "-"), {Ink::dim});
      }
    }
    screen.lines.insert(screen.lines.end(), {numbers, rule});
  }

  static void draw_key(Screen& screen) {
    Line& line = screen.lines.emplace_back(" ");
    for (const auto& [ink, text] : {std::pair(Ink::green, "message"),
                                    {Ink::magenta, "collective"},
                                    {Ink::cyan, "one-sided"},
                                    {Ink::blue, "other"}})
      if (screen.has_colors) line.add(" ", {ink, true}).add(fmt::format(" {} ", text), {Ink::dim});
    line.add(">", {Ink::red, true}).add(" no return ", {Ink::dim}).add("*", {Ink::yellow, true});
    line.add(fmt::format(" signal {} overwritten", screen.glyph("░", "?")), {Ink::dim});
  }

  void draw_details(const Session& session, Screen& screen) const {
    const Row* row = session.focus();
    const Trace* trace = trace_of(session, row);
    const Slice* slice = trace != nullptr ? call_near(*trace, cursor_) : nullptr;
    if (slice == nullptr) return;
    if (screen.room() > 3) screen.lines.emplace_back();
    report::Decoder decoder(session.snapshot().job, session.snapshot().peers);
    const Line lead(fmt::format(" Rank {} at {:.6f} s: ", session.snapshot().label(row->id()),
                                static_cast<double>(slice->begin.time) / 1e9),
                    {Ink::strong});
    for (Line& line : wrapped(lead, decoder.describe(*row->rank, *slice), screen.width - 1))
      screen.lines.push_back(std::move(line));
    const auto below = std::span(slice->below).first(slice->below.size() - (slice->has_returned ? 1 : 0));
    for (const report::Moment& moment :
         below.last(std::min(below.size(), static_cast<size_t>(std::max(screen.room(), 0)))))
      screen.lines.emplace_back().add_cell(
          fmt::format("   +{} {}", duration_text(moment.time - slice->begin.time),
                      decoder.describe(*row->rank, {moment})),
          screen.width, {Ink::dim});
  }

  std::vector<const Row*> rows_;  // these two are good only while one picture is drawn
  std::vector<const Trace*> traces_;
  Scroll scroll_;
  bool follows_ = true;
  int columns_ = 80;
  double left_ = 0;
  double column_ns_ = 1e6;
  double cursor_ = 0;
};

}  // namespace

std::unique_ptr<View> make_lanes() { return std::make_unique<Lanes>(); }

}  // namespace ranktape::tui
