#include "tui/screen.h"

#include <langinfo.h>

#include <algorithm>
#include <cwchar>

#include "report/printable.h"

namespace ranktape::tui {
namespace {

// As much of `text` as fits, and the columns that it takes. A letter that cannot be shown becomes a question
// mark.
std::pair<std::string, int> fitted(std::string_view text, int most) {
  std::pair<std::string, int> result;
  while (!text.empty()) {
    size_t bytes = 1;
    int columns = 1;
    if ((text[0] & 0x80) != 0) {
      wchar_t letter = 0;
      std::mbstate_t state{};
      while (bytes < text.size() && (text[bytes] & 0xc0) == 0x80) bytes++;
      columns = is_unicode_locale() && std::mbrtowc(&letter, text.data(), bytes, &state) == bytes
                    ? wcwidth(letter)
                    : -1;
    }
    if (result.second + std::abs(columns) > most) break;
    result.first += columns >= 0 ? text.substr(0, bytes) : "?";
    result.second += std::abs(columns);
    text.remove_prefix(bytes);
  }
  return result;
}

std::pair<std::string, int> measured(std::string_view text) {
  return fitted(report::printable(text), INT32_MAX);
}

}  // namespace

bool is_unicode_locale() { return std::string_view(nl_langinfo(CODESET)) == "UTF-8"; }

void Line::append(const std::string& text, int columns, Look look) {
  if (spans_.empty() || spans_.back().look != look) spans_.push_back({"", look});
  spans_.back().text += text;
  columns_ += columns;
}

Line& Line::add(std::string_view text, Look look) {
  const auto [shown, columns] = measured(text);
  append(shown, columns, look);
  return *this;
}

Line& Line::add_cell(std::string_view text, int columns, Look look, bool to_right) {
  const int end = columns_ + std::max(columns, 0);
  auto [shown, used] = measured(text);
  if (used > columns) {
    std::tie(shown, used) = fitted(shown, columns - 1);
    if (used < columns) shown += is_unicode_locale() ? "…" : "~";
    used = std::min(used + 1, std::max(columns, 0));
  }
  if (to_right) pad_to(end - used, look);
  append(shown, used, look);
  return pad_to(end, look);
}

Line& Line::pad_to(int columns, Look look) {
  if (columns > columns_)
    append(std::string(static_cast<size_t>(columns - columns_), ' '), columns - columns_, look);
  return *this;
}

Line& Line::select(int columns) {
  pad_to(columns);
  for (Span& span : spans_) span.look = {Ink::plain, true};
  return *this;
}

void Line::cut_to(int columns) {
  if (columns_ <= columns) return;
  columns_ = 0;
  for (Span& span : spans_) {
    const auto [shown, used] = fitted(span.text, columns - columns_);
    columns_ = shown.size() < span.text.size() ? columns : columns_ + used;
    span.text = shown;
  }
}

std::string Line::text() const {
  std::string all;
  for (const Span& span : spans_) all += span.text;
  return all.substr(0, all.find_last_not_of(' ') + 1);
}

std::vector<Line> wrapped(const Line& lead, std::string_view text, int width, Look look) {
  std::vector<Line> lines{lead};
  const int room = std::max(width - lead.columns(), 8);
  const std::string all = measured(text).first;
  for (std::string_view rest = all;;) {
    std::string part = fitted(rest, room).first;
    if (const size_t space = rest.substr(0, part.size() + 1).rfind(' ');
        part.size() < rest.size() && space != std::string::npos && space > 0)
      part.resize(space);
    lines.back().add(part, look);
    rest.remove_prefix(part.size());
    if (rest.starts_with(' ')) rest.remove_prefix(1);
    if (rest.empty()) return lines;
    lines.emplace_back().pad_to(lead.columns());
  }
}

}  // namespace ranktape::tui
