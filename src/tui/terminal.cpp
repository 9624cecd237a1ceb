#include "tui/terminal.h"

#include <fmt/format.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "tui/view.h"

#define NCURSES_NOMACROS
#include <curses.h>

namespace ranktape::tui {
namespace {

constexpr std::array kEndings = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                                 SIGPIPE, SIGSEGV, SIGBUS,  SIGABRT, SIGFPE,  SIGILL};
constexpr std::array<short, 6> kColors = {COLOR_RED,  COLOR_YELLOW, COLOR_GREEN,
                                          COLOR_CYAN, COLOR_BLUE,   COLOR_MAGENTA};  // as in Ink
constexpr int kEscapeDelayMs = 25;

// endwin() is not signal-safe, so what it would do is made ready in advance.
termios modes_before{};
std::string farewell;

void restore_and_die(int signal) {
  if (write(STDOUT_FILENO, farewell.data(), farewell.size()) >= 0)
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &modes_before);
  std::signal(signal, SIG_DFL);
  raise(signal);
}

void handle_endings(void (*handler)(int)) {
  for (const int signal : kEndings)
    if (std::signal(signal, handler) == SIG_IGN) std::signal(signal, SIG_IGN);
}

int key_of(int code) {
  switch (code) {
    case KEY_UP: return kUp;
    case KEY_DOWN: return kDown;
    case KEY_LEFT: return kLeft;
    case KEY_RIGHT: return kRight;
    case KEY_PPAGE: return kPageUp;
    case KEY_NPAGE: return kPageDown;
    case KEY_HOME: return kHome;
    case KEY_END: return kEnd;
    case KEY_BTAB: return kBackTab;
    case KEY_ENTER:
    case '\r': return kEnter;
    case KEY_BACKSPACE:
    case '\b':
    case 0x7f: return kBackspace;
    default: return code;
  }
}

}  // namespace

Terminal::Terminal() {
  tcgetattr(STDIN_FILENO, &modes_before);
  // The ncurses of the portable package knows no distribution's places. An empty entry stands for its own.
  setenv("TERMINFO_DIRS", ":/etc/terminfo:/lib/terminfo:/usr/share/terminfo", 0);
  handle_ = newterm(nullptr, stdout, stdin);
  if (handle_ == nullptr) {
    const char* name = getenv("TERM");
    throw UserError(
        fmt::format("the terminal \"{}\" is not known here. Set TERM=xterm, or pipe the output to cat",
                    name != nullptr ? name : ""));
  }
  for (const char* capability : {"sgr0", "cnorm", "rmkx", "rmcup"})
    if (const char* code = tigetstr(capability); code != nullptr) farewell += code;
  handle_endings(restore_and_die);
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(kEscapeDelayMs);
  const char* no_color = getenv("NO_COLOR");
  has_colors_ = (no_color == nullptr || no_color[0] == '\0') && has_colors() && start_color() == OK;
  if (!has_colors_) return;
  const short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
  for (size_t i = 0; i < kColors.size(); i++) init_pair(static_cast<short>(i + 1), kColors[i], background);
}

Terminal::~Terminal() {
  endwin();
  handle_endings(SIG_DFL);
  delscreen(static_cast<SCREEN*>(handle_));
}

Screen Terminal::screen() const {
  return {getmaxx(stdscr), getmaxy(stdscr), has_colors_, is_unicode_locale(), {}};
}

void Terminal::show(const Screen& screen) {
  erase();
  for (size_t row = 0; row < screen.lines.size() && move(static_cast<int>(row), 0) == OK; row++) {
    for (const Span& span : screen.lines[row].spans()) {
      const Ink ink = span.look.ink;
      attr_t attributes = span.look.reversed ? A_REVERSE : A_NORMAL;
      // Plain blue is hard to read on black.
      if (ink == Ink::strong ||
          ((ink == Ink::red || (ink == Ink::blue && has_colors_)) && !span.look.reversed))
        attributes |= A_BOLD;
      if (ink == Ink::dim) attributes |= A_DIM;
      attr_set(attributes,
               static_cast<short>(has_colors_ && ink >= Ink::red
                                      ? static_cast<int>(ink) - static_cast<int>(Ink::red) + 1
                                      : 0),
               nullptr);
      addstr(span.text.c_str());
    }
  }
  refresh();
}

std::optional<int> Terminal::next_key(int descriptor) {
  // A resize that comes just before the wait does not interrupt it.
  constexpr int kResizeLookMs = 500;
  for (std::array<pollfd, 2> inputs = {{{STDIN_FILENO, POLLIN, 0}, {descriptor, POLLIN, 0}}};;
       poll(inputs.data(), inputs.size(), kResizeLookMs)) {
    const int code = getch();
    if (code == ('l' & 0x1f)) clearok(stdscr, true);
    if (code == KEY_RESIZE) return std::nullopt;
    if (code != ERR) return key_of(code);
    if ((inputs[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0) return kHangUp;
    if (inputs[1].revents != 0) return std::nullopt;
  }
}

std::optional<size_t> choose(Terminal& terminal, std::string_view question,
                             std::span<const std::string> choices) {
  for (Scroll scroll;;) {
    Screen screen = terminal.screen();
    screen.lines = {Line(" ranktape ", {Ink::strong}).add(question), Line()};
    scroll.fit(choices.size(), screen.room() - 1);
    for (auto i = static_cast<size_t>(scroll.top); i < choices.size() && screen.room() > 1; i++) {
      Line& line = screen.lines.emplace_back().add_cell("  " + choices[i], screen.width);
      if (static_cast<int>(i) == scroll.cursor) line.select(screen.width);
    }
    screen.lines.resize(static_cast<size_t>(std::max(screen.height - 1, 0)));
    screen.lines.push_back(Line(" j/k", {Ink::cyan})
                               .add(" move ")
                               .add(" Enter", {Ink::cyan})
                               .add(" watch ")
                               .add(" q", {Ink::cyan})
                               .add(" quit"));
    terminal.show(screen);
    const int key = terminal.next_key(-1).value_or(0);
    if (key == 'q' || key == kEscape || key == kHangUp) return std::nullopt;
    if (key == kEnter) return static_cast<size_t>(scroll.cursor);
    scroll.press(key == 'j' ? kDown : key == 'k' ? kUp : key);
  }
}

}  // namespace ranktape::tui
