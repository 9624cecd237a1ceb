// What the views of `top` share.
#pragma once

#include <optional>

#include "tui/screen.h"
#include "tui/snapshot.h"

namespace ranktape::tui {

// Other keys are their own letters. The keys of vi arrive as the arrows that they stand for.
enum Key : int {
  kEnter = '\n',
  kTab = '\t',
  kEscape = 27,
  kUp = 0x200000,
  kDown,
  kLeft,
  kRight,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
  kBackspace,
  kBackTab,
  kHangUp
};

enum class Page : uint8_t { ranks, rank, stacks, timeline, findings, help };

// What outlasts a change of view.
struct Session {
  const Snapshot& snapshot() const { return *picture.snapshot; }
  // The rank under the cursor. Until the user moves, that is the likeliest culprit.
  const Row* focus() const;
  void open(RankId rank) {
    chosen = rank;
    page = Page::rank;
  }
  // Moves the focus to the rank that it waits for.
  void follow_wait();

  Picture picture;
  Page page = Page::ranks;
  std::optional<RankId> chosen;
  std::string message;  // shown in place of the footer, until the next key
  bool shows_internals = false;
};

class View {
 public:
  virtual ~View() = default;
  // Fills the room that is left on the screen, and says what the picture lacks for that.
  virtual void draw(Session& session, Screen& screen, Wants& wants) = 0;
  // Says whether the key was the view's own.
  virtual bool press(Session& session, int key) = 0;
  // Pairs of a key and what it does, with a bar between them. The last are dropped in a narrow window.
  virtual std::string_view keys() const = 0;
  // The line that is being typed, if there is one. The view then gets every key as it is.
  virtual std::optional<std::string> prompt() const { return std::nullopt; }
};

std::unique_ptr<View> make_overview();
std::unique_ptr<View> make_rank_view();
std::unique_ptr<View> make_stack_tree();
std::unique_ptr<View> make_lanes();
std::unique_ptr<View> make_findings_view();
std::unique_ptr<View> make_help();

// The place of a cursor or of a window in a list.
struct Scroll {
  // Says whether the key is one that moves.
  bool press(int key);
  // Keeps the cursor in the list and in sight.
  void fit(size_t count, int room);
  // Draws lines that have no cursor, the first being `cursor`.
  void draw(const std::vector<Line>& lines, Screen& screen);

  int cursor = 0;
  int top = 0;
  int page = 1;
  bool stays_at_end = false;  // while the lines grow
};

Look look_of_state(std::string_view state);
std::string awaited_text(const Row& row);

// In findings_view.cpp. With `in_full`, the evidence and the advice too.
std::vector<Line> finding_lines(const Snapshot& snapshot, const job::Finding& finding, int width,
                                bool in_full);
// For a job that has no error.
std::vector<Line> outcome_lines(const Picture& picture, int width);

}  // namespace ranktape::tui
