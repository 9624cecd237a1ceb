#include "cli/run/fault_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "base/error.h"
#include "inject/rule.h"
#include "tape/format/variables.h"

namespace ranktape::cli {
namespace {

constexpr size_t kLongestRule = 200;

// The letters that have to be added, dropped or changed.
size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a)
    for (size_t j = 1, diagonal = row[0]++; j <= b.size(); j++)
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1,
                                                 diagonal + (lower(letter) != lower(b[j - 1]) ? 1 : 0)}));
  return row.back();
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> names) {
  // The user may have left out a prefix such as MPI_.
  return std::ranges::min(names, {}, [&](std::string_view name) {
    return std::min(edits_between(word, name), 1 + edits_between(word, name.substr(name.find('_') + 1)));
  });
}

std::string explain(const inject::Mistake& mistake) {
  using Kind = inject::Mistake::Kind;
  if (mistake.kind == Kind::other)
    return fmt::format("\"{}\" is not valid. {}", mistake.word, mistake.advice);
  if (mistake.kind == Kind::action)
    return fmt::format("there is no action \"{}\". The nearest is {}, of {}", mistake.word,
                       nearest(mistake.word, inject::kActions), fmt::join(inject::kActions, ", "));
  if (mistake.kind == Kind::key)
    return fmt::format("there is no key \"{}\". The nearest is {}, of {}", mistake.word,
                       nearest(mistake.word, inject::kKeys), fmt::join(inject::kKeys, ", "));
  std::vector<std::string_view> points(inject::kObjects.begin() + 1, inject::kObjects.end());
  for (const tape::CallInfo& call : std::span(tape::kCalls).subspan(1)) points.push_back(call.name);
  return fmt::format(
      "\"{}\" is no function that is recorded, nor endpoint, segment, mkey or flush. The nearest is {}",
      mistake.word, nearest(mistake.word, points));
}

}  // namespace

std::vector<std::string> checked_rules(std::string_view list) {
  std::vector<std::string> rules;
  for (std::string_view text; !(text = inject::take_rule(list)).empty(); rules.emplace_back(text)) {
    if (text.size() > kLongestRule || rules.size() == inject::kMostRules)
      throw UserError(fmt::format("--inject takes up to {} rules of up to {} characters", inject::kMostRules,
                                  kLongestRule));
    inject::Rule rule;
    if (const std::optional<inject::Mistake> mistake = inject::parse_rule(text, rule))
      throw UserError(fmt::format("in the rule {}, {}", text, explain(*mistake)));
  }
  return rules;
}

}  // namespace ranktape::cli
