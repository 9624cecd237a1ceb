// Text from a job stays text.
#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <string_view>

namespace ranktape::report {

// Control characters, and bytes that are not UTF-8, become escapes such as \x1b.
inline std::string printable(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](char letter) { return letter >= ' ' && letter <= '~'; }))
    return std::string(text);
  const std::string quoted = fmt::format("{:?}", text);
  std::string plain;
  for (size_t i = 1; i + 1 < quoted.size(); i++) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) i++;
    plain += quoted[i];
  }
  return plain;
}

}  // namespace ranktape::report
