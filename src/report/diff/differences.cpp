#include "report/diff/differences.h"

namespace ranktape::report {

std::string_view name(Difference::Topic topic) {
  constexpr std::array kNames = {"program", "library", "variable", "component", "transport", "placement",
                                 "host",    "limit",   "command",  "calls",     "time"};
  return kNames[static_cast<size_t>(topic)];
}

std::vector<Difference> differences_between(const job::Job& a, const job::Job& b) {
  const diagnose::JoinedWorld first(a, a.worlds[0]);
  const diagnose::JoinedWorld second(b, b.worlds[0]);
  std::vector<Difference> all = differences_of_setup(first, second);
  const bool is_same_build = all.empty() || all[0].topic > Difference::Topic::library;
  if (std::optional<Difference> parting = parting_of_calls(first, second, is_same_build))
    all.push_back(std::move(*parting));
  std::ranges::move(differences_of_time(first, second), std::back_inserter(all));
  return all;
}

}  // namespace ranktape::report
