// What a view draws: lines of styled text, apart from any terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ranktape::tui {

enum class Ink : uint8_t { plain, dim, strong, red, yellow, green, cyan, blue, magenta };

struct Look {
  Ink ink = Ink::plain;
  bool reversed = false;
  bool operator==(const Look&) const = default;
};

struct Span {
  std::string text;  // printable
  Look look;
};

// Text from a job enters only through these, which make it printable.
class Line {
 public:
  Line() = default;
  explicit Line(std::string_view text, Look look = {}) { add(text, look); }

  Line& add(std::string_view text, Look look = {});
  // Cut or padded to `columns`. With `to_right`, the padding comes first.
  Line& add_cell(std::string_view text, int columns, Look look = {}, bool to_right = false);
  Line& pad_to(int columns, Look look = {});
  // As the line under the cursor.
  Line& select(int columns);
  void cut_to(int columns);

  int columns() const { return columns_; }
  const std::vector<Span>& spans() const { return spans_; }
  std::string text() const;

 private:
  void append(const std::string& text, int columns, Look look);

  std::vector<Span> spans_;
  int columns_ = 0;
};

struct Screen {
  int width = 80;
  int height = 24;
  bool has_colors = false;
  bool has_unicode = false;
  std::vector<Line> lines;

  int room() const { return height - static_cast<int>(lines.size()); }
  // The first where the terminal can show it.
  const char* glyph(const char* unicode, const char* ascii) const { return has_unicode ? unicode : ascii; }
};

// Breaks `text` at spaces. Lines after the first are indented as far as `lead` reaches.
std::vector<Line> wrapped(const Line& lead, std::string_view text, int width, Look look = {});

// Whether the locale of the process is UTF-8. In any other, only ASCII is drawn.
bool is_unicode_locale();

}  // namespace ranktape::tui
