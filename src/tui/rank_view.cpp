// One rank: its stacks, what it has pending, its transport objects and its last events.
#include <fmt/format.h>

#include <algorithm>

#include "base/quantities.h"
#include "base/rank_lists.h"
#include "report/decoder.h"
#include "report/wording/terms.h"
#include "tui/view.h"

namespace ranktape::tui {
namespace {

// More would only make each key slow. The JSON report has all pending operations and endpoints.
constexpr size_t kMostEach = 100;
constexpr size_t kLastCalls = 30;

class Sheet {
 public:
  Sheet(const Session& session, const Row& row, int width)
      : session_(session),
        snapshot_(session.snapshot()),
        job_(snapshot_.job),
        row_(row),
        rank_(*row.rank),
        width_(width) {}

  std::vector<Line> lines() {
    add_threads();
    add_pending();
    if (rank_.fingerprints.place != 0 && !session_.picture.traces.contains(row_.id())) {
      add_heading("Reading...");
      return std::move(lines_);
    }
    add_objects("Endpoints", job_.details(rank_).endpoints,
                [&](const job::Endpoint& one) { return report::endpoint_text(snapshot_.peers, rank_, one); });
    add_objects("Segments", job_.details(rank_).segments,
                [&](const job::Segment& one) { return report::segment_text(snapshot_.peers, rank_, one); });
    add_objects("Mkeys", mkeys(), [](const Mkey& one) { return one.text; });
    add_events();
    return std::move(lines_);
  }

  std::vector<int> headings;  // their lines

 private:
  struct Mkey {
    job::Life life;
    std::string text;
  };

  std::vector<Mkey> mkeys() const {
    std::vector<Mkey> all;
    for (const job::Region& one : rank_.regions) all.push_back({one.life, report::region_text(one)});
    for (const job::RemoteKey& one : job_.details(rank_).remote_keys)
      all.push_back({one.life, report::key_text(snapshot_.peers, one)});
    return all;
  }

  void add_heading(const std::string& text) {
    if (!lines_.empty()) lines_.emplace_back();
    headings.push_back(static_cast<int>(lines_.size()));
    lines_.push_back(Line(" ").add(text, {Ink::cyan}));
  }

  void add_item(const std::string& text, Look look = {}) {
    for (Line& line : wrapped(Line("   "), text, width_ - 1, look)) lines_.push_back(std::move(line));
  }

  std::string moment(job::Time time) const { return report::moment_text(job_, time); }

  void add_threads() {
    const tape::RawStack* main = job_.main_stack(rank_);
    std::vector<const tape::RawStack*> stacks;
    if (main != nullptr) stacks.push_back(main);
    for (const tape::RawStack& stack : job_.details(rank_).stacks)
      if (main != nullptr && stack.tid != main->tid) stacks.push_back(&stack);
    for (const tape::RawStack* stack : stacks) {
      add_heading(stack->tid == rank_.pid ? "Stack of the main thread"
                                          : fmt::format("Stack of thread {}", stack->tid));
      const std::vector<std::string> frames =
          report::stack_lines(job_, rank_, *stack, session_.shows_internals);
      for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) add_item(*frame);
    }
    if (main != nullptr) return;
    add_heading("Stack");
    add_item(job_.live ? "None has been taken since it last moved. Press s for one." : "None was taken.",
             {Ink::dim});
  }

  void add_pending() {
    const std::vector<job::Operation>& operations = rank_.operations;
    std::vector<std::string> items;
    for (const job::TransportRequest& flush : rank_.transport_requests) {
      const job::Endpoint* endpoint = job_.details(rank_).endpoint_at(flush.endpoint, flush.life.created);
      items.push_back(fmt::format("{} of {}, since {}, in {}{}",
                                  flush.post != tape::Call::none ? tape::info(flush.post).name
                                  : flush.kind == job::TransportRequest::Kind::transfer ? "transfer"
                                                                                        : "flush",
                                  endpoint != nullptr
                                      ? report::endpoint_text(snapshot_.peers, rank_, *endpoint)
                                  : flush.endpoint != 0 ? "any peer"
                                                        : "a whole worker",
                                  moment(flush.life.created), tape::info(flush.life.call).name,
                                  report::at_text(job::place_of_site(job_, rank_, flush.life.site))));
    }
    const size_t count = items.size() + operations.size();
    for (const job::Operation& operation :
         std::span(operations).first(std::min(operations.size(), kMostEach)))
      items.push_back(fmt::format("{}{} {}, since {}", tape::info(operation.call).name,
                                  report::at_text(job::place_of_operation(job_, rank_, operation)),
                                  report::envelope_text(job_, rank_, operation),
                                  report::moment_text(job_, operation.since, operation.is_since_estimated)));
    add_heading(fmt::format("Pending ({})", count));
    for (const std::string& item : items) add_item(item, {Ink::yellow});
    if (count > items.size()) add_item(fmt::format("and {} more", count - items.size()), {Ink::dim});
  }

  template <typename Object, typename Describe>
  void add_objects(const char* title, const std::vector<Object>& objects, Describe describe) {
    if (objects.empty()) return;
    std::vector<const Object*> sorted;
    sorted.reserve(objects.size());
    for (const Object& object : objects) sorted.push_back(&object);
    // Those that are open come first, and the latest of them, since trouble is mostly with those.
    std::sort(sorted.begin(), sorted.end(), [](const Object* a, const Object* b) {
      return std::pair(a->life.ended == 0, a->life.created) > std::pair(b->life.ended == 0, b->life.created);
    });
    add_heading(fmt::format("{} ({})", title, objects.size()));
    for (const Object* object : std::span(sorted).first(std::min(sorted.size(), kMostEach))) {
      const job::Life& life = object->life;
      Line& line =
          lines_.emplace_back("   ").add(describe(*object), {life.ended == 0 ? Ink::plain : Ink::dim});
      line.add(life.ended != 0 ? "  released at " + moment(life.ended) : "", {Ink::magenta});
      const std::string origin =
          fmt::format("  from {}{} at {}",
                      life.call != tape::Call::none ? tape::info(life.call).name : "outside any call",
                      report::at_text(job::place_of_site(job_, rank_, life.site)), moment(life.created));
      line.add_cell(origin, width_ - line.columns() > 12 ? width_ - line.columns() : 0, {Ink::dim});
    }
    if (sorted.size() > kMostEach)
      add_item(fmt::format("and {} more", sorted.size() - kMostEach), {Ink::dim});
  }

  void add_event(uint64_t time, const std::string& text, int indent, Look look) {
    Line& line = lines_.emplace_back(
        fmt::format("{:12.6f} {:{}}", static_cast<double>(time) / kSecond, "", indent), Look{Ink::dim});
    line.add_cell(text, width_ - line.columns(), look);
  }

  void add_events() {
    constexpr size_t kMostBelow = 4;
    add_heading("Last events");
    const auto trace = session_.picture.traces.find(row_.id());
    if (trace == session_.picture.traces.end()) return add_item("Reading...", {Ink::dim});
    report::Decoder decoder(job_, snapshot_.peers);
    std::span<const report::Slice> slices = trace->second->slices;
    // A long start, with all its libraries, says nothing new.
    const auto first_call =
        std::find_if(slices.begin(), slices.end(), [](const report::Slice& slice) { return slice.is_call; });
    if (first_call != slices.end()) slices = {first_call, slices.end()};
    for (const report::Slice& slice : slices.last(std::min(slices.size(), kLastCalls))) {
      add_event(slice.begin.time, decoder.describe(rank_, slice), 0,
                {slice.is_call && !slice.has_returned ? Ink::yellow : Ink::plain});
      const auto below = std::span(slice.below).first(slice.below.size() - (slice.has_returned ? 1 : 0));
      for (const report::Moment& moment : below.last(std::min(below.size(), kMostBelow)))
        add_event(moment.time, decoder.describe(rank_, {moment}), 2, {Ink::dim});
    }
  }

  const Session& session_;
  const Snapshot& snapshot_;
  const job::Job& job_;
  const Row& row_;
  const job::Rank& rank_;
  int width_;
  std::vector<Line> lines_;
};

class RankView : public View {
 public:
  void draw(Session& session, Screen& screen, Wants& wants) override {
    const Row* row = session.focus();
    if (row == nullptr) return screen.lines.push_back(Line(" No rank has been recorded."));
    if (std::exchange(shown_, row->id()) != row->id()) scroll_ = {};
    wants.traces = {row->id()};
    Line title(fmt::format(" Rank {}", session.snapshot().label(row->id())), {Ink::strong});
    title.add(fmt::format("  pid {} on {}  ", row->rank->pid, row->rank->host->name))
        .add(row->state, look_of_state(row->state));
    if (row->time_ns >= job::kSettled) title.add(" for " + duration_text(row->time_ns));
    if (row->is_culprit) title.add("  ").add(" AT FAULT ", {Ink::red, true});
    screen.lines.push_back(title);
    screen.lines.emplace_back(" " + row->call +
                              (row->awaited.empty() ? "" : ", waits for " + ranks_text(row->awaited.list())));
    screen.lines.emplace_back();
    Sheet sheet(session, *row, screen.width);
    scroll_.draw(sheet.lines(), screen);
    headings_ = sheet.headings;
  }

  bool press(Session& session, int key) override {
    const std::vector<Row>& rows = session.snapshot().rows;
    const Row* row = session.focus();
    const auto next =
        std::upper_bound(headings_.begin(), headings_.end(), scroll_.cursor - (key == '[' ? 1 : 0));
    if (key == '[') scroll_.stays_at_end = false;
    if (key == ']' && next != headings_.end()) scroll_.cursor = *next;
    if (key == '[' && next != headings_.begin()) scroll_.cursor = next[-1];
    if (row == nullptr || (key != kLeft && key != kRight)) return scroll_.press(key);
    session.chosen =
        rows[(static_cast<size_t>(row - rows.data()) + (key == kRight ? 1 : rows.size() - 1)) % rows.size()]
            .id();
    return true;
  }

  std::string_view keys() const override {
    return "w|awaited|s|stacks|j/k|scroll|[/]|section|h/l|rank|Esc|back|i|internals|p|pause";
  }

 private:
  RankId shown_;
  std::vector<int> headings_;
  Scroll scroll_;
};

}  // namespace

std::unique_ptr<View> make_rank_view() { return std::make_unique<RankView>(); }

}  // namespace ranktape::tui
