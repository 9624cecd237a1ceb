#include "report/ignored.h"

#include <fmt/format.h>

#include "base/parse.h"
#include "base/quantities.h"
#include "diagnose/explanation.h"

namespace ranktape::report {
namespace {

std::string_view kind_in(std::string_view rule) { return trimmed(rule.substr(0, rule.find(':'))); }

bool is_named_by(const job::Place& place, std::string_view name) {
  const std::string ending = fmt::format("/{}", name.substr(name.starts_with('/') ? 1 : 0));
  return short_name(place.function) == name || short_name(place.callee) == name ||
         ("/" + place.file).ends_with(ending) ||
         fmt::format("/{}:{}", place.file, place.line).ends_with(ending);
}

}  // namespace

bool names_a_kind(std::string_view rule) {
  return std::ranges::any_of(std::span(diagnose::kKindNames).subspan(1),
                             [&](std::string_view kind) { return same_word(kind_in(rule), kind); });
}

bool is_ignored(const job::Finding& finding, std::span<const std::string> rules) {
  return !finding.is_error() && std::ranges::any_of(rules, [&](std::string_view rule) {
    const std::string_view name = trimmed(rule.substr(std::min(rule.find(':'), rule.size() - 1) + 1));
    return same_word(kind_in(rule), finding.kind) &&
           (name.empty() || std::ranges::any_of(finding.where, [&](const job::Place& place) {
              return is_named_by(place, name);
            }));
  });
}

}  // namespace ranktape::report
