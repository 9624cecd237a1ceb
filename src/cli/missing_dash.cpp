#include "cli/missing_dash.h"

#include <algorithm>

#include "base/parse.h"

namespace ranktape::cli {
namespace {

// In lower case, and with '-' for '_'.
std::string normalized(std::string_view name) {
  std::string letters(name);
  for (char& letter : letters) letter = letter == '_' ? '-' : lower(letter);
  return letters;
}

std::string without_dashes(std::string name) {
  std::erase(name, '-');
  return name;
}

}  // namespace

// A value may be attached to a short option, as in `-orecording`, so only a word that resembles a long one
// counts: all or the beginning of its name, or a misspelling after the name's first dash.
std::optional<std::string> option_meant_by(std::string_view word, std::span<const std::string> long_names) {
  if (!word.starts_with('-') || word.starts_with("--")) return std::nullopt;
  const std::string given = normalized(word.substr(1, word.find('=') - 1));
  const std::string letters = without_dashes(given);
  if (letters.size() < 2) return std::nullopt;
  auto meant = std::ranges::find_if(
      long_names, [&](const std::string& name) { return without_dashes(name).starts_with(letters); });
  if (meant == long_names.end())
    meant = std::ranges::find_if(long_names, [&](const std::string& name) {
      const size_t dash = name.find('-');
      return dash != std::string::npos && given.starts_with(name.substr(0, dash + 1));
    });
  return meant != long_names.end() ? std::optional("--" + *meant) : std::nullopt;
}

}  // namespace ranktape::cli
