// Reads what users type: words in any letter case, numbers and times. Nothing here allocates, because ranks
// use it too.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace ranktape {

constexpr bool is_blank(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

constexpr char lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

constexpr bool same_word(std::string_view text, std::string_view lower_case) {
  if (text.size() != lower_case.size()) return false;
  for (size_t i = 0; i < text.size(); i++)
    if (lower(text[i]) != lower_case[i]) return false;
  return true;
}

constexpr bool is_switched_on(const char* value) {
  const std::string_view text = trimmed(value != nullptr ? value : "");
  return !(text.empty() || text == "0" || same_word(text, "no") || same_word(text, "false") ||
           same_word(text, "off"));
}

// Takes a number such as 4 or 1.5 from the front of `text`.
constexpr std::optional<double> take_number(std::string_view& text) {
  double value = 0;
  double scale = 1;
  bool has_point = false;
  bool has_digit = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.front() == '.' && !has_point) {
      has_point = true;
    } else if (text.front() >= '0' && text.front() <= '9') {
      has_digit = true;
      value = value * 10 + (text.front() - '0');
      scale *= has_point ? 10 : 1;
    } else {
      break;
    }
  }
  return has_digit ? std::optional(value / scale) : std::nullopt;
}

constexpr std::optional<double> seconds_in(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 10> kUnits = {{{"ns", 1e-9},
                                                                           {"us", 1e-6},
                                                                           {"ms", 1e-3},
                                                                           {"sec", 1},
                                                                           {"second", 1},
                                                                           {"min", 60},
                                                                           {"minute", 60},
                                                                           {"hr", 3600},
                                                                           {"hour", 3600},
                                                                           {"day", 86400}}};
  if (unit.size() > 2 && lower(unit.back()) == 's') unit.remove_suffix(1);
  for (const auto& [name, seconds] : kUnits)
    if (same_word(unit, name) || (unit.size() == 1 && seconds >= 1 && lower(unit[0]) == name[0]))
      return seconds;
  return std::nullopt;
}

// Parses times such as 90, 90s, 1m30s, 1.5min and 1h 5m into nanoseconds. A number without a unit means
// seconds, and is allowed only as the whole text.
constexpr std::optional<uint64_t> parse_time(std::string_view text) {
  constexpr double kLongest = 366 * 86400.0;
  double seconds = 0;
  text = trimmed(text);
  if (text.empty()) return std::nullopt;
  for (bool is_first = true; !text.empty(); is_first = false) {
    const std::optional<double> number = take_number(text);
    text = trimmed(text);
    size_t length = 0;
    while (length < text.size() && lower(text[length]) >= 'a' && lower(text[length]) <= 'z') length++;
    const std::optional<double> scale = is_first && text.empty() ? 1 : seconds_in(text.substr(0, length));
    if (!number || !scale) return std::nullopt;
    seconds += *number * *scale;
    text = trimmed(text.substr(length));
  }
  if (seconds > kLongest) return std::nullopt;
  return (static_cast<uint64_t>(seconds * 2e9) + 1) / 2;
}

}  // namespace ranktape
