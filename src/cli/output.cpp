#include "cli/output.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "report/printable.h"
#include "tape/io/files.h"

namespace ranktape::cli {

void write_error(std::string_view text) { tape::write_all(STDERR_FILENO, text); }

void say(std::string_view message) { write_error(fmt::format("ranktape: {}\n", report::printable(message))); }

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw UserError(fmt::format("cannot write the output: {}", std::strerror(errno)));
}

void write_output(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  flush_output();
}

report::TextStyle style_for(int descriptor, size_t widest) {
  winsize window{};
  const bool is_terminal = ioctl(descriptor, TIOCGWINSZ, &window) == 0;
  const char* no_color = getenv("NO_COLOR");
  const char* term = getenv("TERM");
  return {.width = std::min<size_t>(window.ws_col, widest),
          .has_colors = is_terminal && (no_color == nullptr || no_color[0] == '\0') && term != nullptr &&
                        std::string_view(term) != "dumb"};
}

std::string shell_word(std::string_view word, std::string_view also_plain) {
  const bool is_plain = std::all_of(word.begin(), word.end(), [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           also_plain.find(letter) != std::string_view::npos ||
           std::string_view("/._-+:,@").find(letter) != std::string_view::npos;
  });
  if (is_plain) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

}  // namespace ranktape::cli
