// The terminal, through ncurses. It is given back as it was, also when a signal ends the process.
#pragma once

#include <optional>
#include <span>

#include "tui/screen.h"

namespace ranktape::tui {

class Terminal {
 public:
  // Throws UserError if TERM is not known.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // An empty one of the present size.
  Screen screen() const;
  void show(const Screen& screen);
  // Waits for a key, and gives nothing if the size changes or `descriptor` can be read first. A terminal that
  // has gone away gives kHangUp.
  std::optional<int> next_key(int descriptor);

 private:
  void* handle_;
  bool has_colors_ = false;
};

// Lets the user pick a line. Nothing if the user leaves.
std::optional<size_t> choose(Terminal& terminal, std::string_view question,
                             std::span<const std::string> choices);

}  // namespace ranktape::tui
