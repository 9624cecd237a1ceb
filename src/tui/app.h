// `top`, apart from its terminal and from where its pictures come.
#pragma once

#include <array>

#include "tui/view.h"

namespace ranktape::tui {

enum class Command : uint8_t { none, quit, take_stacks, save_snapshot, pause, resume };

class App {
 public:
  App(std::string title, Picture picture);

  void show(Picture picture);
  // Fills the screen, and says what the picture should hold for it.
  Wants draw(Screen& screen);
  // The overview alone, for where there is no terminal.
  void draw_once(Screen& screen);
  Command press(int key);

 private:
  View& view() const { return *views_[static_cast<size_t>(session_.page)]; }
  Line heading(int width) const;
  Line tabs(int width) const;
  Line footer(int width) const;
  Command press_shared(int key);

  std::string title_;
  Session session_;
  std::array<std::unique_ptr<View>, 6> views_;  // by Page
  Page before_help_ = Page::ranks;
  bool is_paused_ = false;
};

}  // namespace ranktape::tui
