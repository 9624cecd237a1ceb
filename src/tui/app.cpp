#include "tui/app.h"

#include <fmt/format.h>

#include "base/quantities.h"

namespace ranktape::tui {
namespace {

constexpr std::array kTabs = {"Ranks", "Rank", "Stacks", "Timeline", "Findings"};
constexpr int kLeastWidth = 40;
constexpr int kLeastHeight = 12;

int arrow_for(int key) {
  switch (key) {
    case 'h': return kLeft;
    case 'j': return kDown;
    case 'k': return kUp;
    case 'l': return kRight;
    case 'g': return kHome;
    case 'G': return kEnd;
    case 'b' & 0x1f:
    case 'u' & 0x1f: return kPageUp;
    case 'f' & 0x1f:
    case 'd' & 0x1f: return kPageDown;
    default: return key;
  }
}

}  // namespace

App::App(std::string title, Picture picture)
    : title_(std::move(title)), session_{std::move(picture)}, views_{make_overview(),      make_rank_view(),
                                                                     make_stack_tree(),    make_lanes(),
                                                                     make_findings_view(), make_help()} {}

void App::show(Picture picture) {
  if (picture.messages != session_.picture.messages) session_.message = picture.message;
  session_.picture = std::move(picture);
}

Line App::heading(int width) const {
  const Snapshot& snapshot = session_.snapshot();
  const bool is_live = snapshot.job.live && !session_.picture.is_gone;
  constexpr int kWidthForFacts = 60;
  const std::string facts =
      width < kWidthForFacts ? " "
                             : fmt::format("  {} on {}  {}  ", counted(snapshot.rows.size(), "rank"),
                                           counted(snapshot.hosts, "host"), duration_text(snapshot.age_ns));
  const std::string_view status = is_paused_ ? " PAUSED " : is_live ? " LIVE " : " ENDED ";
  Line line(" ranktape ", {Ink::strong});
  line.add_cell(title_, width - line.columns() - static_cast<int>(facts.size() + status.size())).add(facts);
  return line.add(status, {is_paused_ ? Ink::yellow : is_live ? Ink::green : Ink::plain, true});
}

Line App::tabs(int width) const {
  constexpr int kWidthForNames = 56;
  Line line;
  for (size_t i = 0; i < kTabs.size(); i++) {
    const bool is_open = static_cast<size_t>(session_.page) == i;
    line.add(" ").add(is_open || width >= kWidthForNames ? fmt::format(" {} {} ", i + 1, kTabs[i])
                                                         : fmt::format(" {} ", i + 1),
                      {is_open ? Ink::cyan : Ink::dim, is_open});
  }
  return line;
}

Line App::footer(int width) const {
  const std::string message = session_.message.empty() ? "" : " " + session_.message;
  if (const std::optional<std::string> prompt = view().prompt())
    return Line(" " + *prompt).add(" ", {Ink::plain, true}).add(message, {Ink::yellow});
  if (!message.empty()) return Line().add_cell(message, width, {Ink::yellow, true});
  Line line;
  const auto add = [&](std::string_view keys, int room) {
    while (!keys.empty()) {
      const std::string_view key = keys.substr(0, keys.find('|'));
      keys.remove_prefix(key.size() + 1);
      const std::string_view meaning = keys.substr(0, keys.find('|'));
      keys.remove_prefix(std::min(keys.size(), meaning.size() + 1));
      if (line.columns() + static_cast<int>(key.size() + meaning.size()) + 3 > room) return;
      line.add(fmt::format(" {}", key), {Ink::cyan}).add(fmt::format(" {} ", meaning));
    }
  };
  add(view().keys(), width - 15);
  add("?|help|q|quit", width + 1);
  return line;
}

Wants App::draw(Screen& screen) {
  Wants wants;
  if (screen.width < kLeastWidth || screen.height < kLeastHeight) {
    screen.lines = wrapped(
        Line(), fmt::format("The window is too small. Make it {}x{}, or press q.", kLeastWidth, kLeastHeight),
        screen.width);
  } else {
    screen.lines = {heading(screen.width), tabs(screen.width), Line()};
    screen.height--;
    view().draw(session_, screen, wants);
    screen.lines.resize(static_cast<size_t>(screen.height++));
    screen.lines.push_back(footer(screen.width));
  }
  for (Line& line : screen.lines) line.cut_to(screen.width);
  return wants;
}

void App::draw_once(Screen& screen) {
  Wants wants;
  screen.lines = {heading(screen.width), Line()};
  view().draw(session_, screen, wants);
}

Command App::press_shared(int key) {
  const auto page = static_cast<size_t>(session_.page);
  const bool is_live = session_.snapshot().job.live && !session_.picture.is_gone;
  switch (key) {
    case 'q': return Command::quit;
    case '?':
      session_.page = session_.page == Page::help ? before_help_ : (before_help_ = session_.page, Page::help);
      break;
    case kEscape: session_.page = session_.page == Page::help ? before_help_ : Page::ranks; break;
    case kTab: session_.page = static_cast<Page>((page + 1) % kTabs.size()); break;
    case kBackTab: session_.page = static_cast<Page>((page + kTabs.size() - 1) % kTabs.size()); break;
    case 'w': session_.follow_wait(); break;
    case 'i': session_.shows_internals = !session_.shows_internals; break;
    case 'p': return (is_paused_ = !is_paused_) ? Command::pause : Command::resume;
    case 's':
      session_.message = is_live ? "Taking stacks..." : "The job has ended, so no more stacks can be taken.";
      is_paused_ = is_paused_ && !is_live;
      return is_live ? Command::take_stacks : Command::none;
    case 'S': session_.message = "Saving..."; return Command::save_snapshot;
    default:
      if (key >= '1' && key < '1' + static_cast<int>(kTabs.size()))
        session_.page = static_cast<Page>(key - '1');
  }
  return Command::none;
}

Command App::press(int key) {
  if (key == kHangUp) return Command::quit;
  session_.message.clear();
  if (!view().prompt()) key = arrow_for(key);
  return view().press(session_, key) ? Command::none : press_shared(key);
}

}  // namespace ranktape::tui
