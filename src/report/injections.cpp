#include "report/injections.h"

#include <fmt/format.h>

#include "base/rank_lists.h"
#include "report/wording/terms.h"

namespace ranktape::report {

std::vector<Injected> injections_of(const job::Job& job) {
  std::vector<Injected> all;
  for (const std::string& rule : job.manifest.rules) all.push_back({rule});
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      for (const job::Injection& one : rank.injections) {
        const std::string_view rule = job.text(rank, one.rule);
        const auto known =
            std::find_if(all.begin(), all.end(), [&](const Injected& other) { return other.rule == rule; });
        Injected& injected = known != all.end() ? *known : all.emplace_back(Injected{std::string(rule)});
        if (injected.count == 0 || one.first < injected.time) {
          injected.time = one.first;
          injected.call = tape::info(one.call).name;
          injected.place = job::place_of_site(job, rank, one.site);
        }
        injected.count += one.count;
        injected.ranks.push_back(rank.rank);
      }
    }
  }
  return all;
}

std::vector<std::string> injection_notes(const job::Job& job) {
  std::vector<std::string> notes;
  for (const Injected& one : injections_of(job)) {
    notes.push_back(
        one.count == 0
            ? fmt::format("The rule {} {}.", one.rule,
                          job.was_running() ? "has not fired yet" : "never fired")
            : fmt::format("Injected: {} fired {} on {}, {}at {}{}{}.", one.rule,
                          one.count == 1 ? "once" : fmt::format("{} times", one.count), ranks_text(one.ranks),
                          one.count == 1 ? "" : "first ", moment_text(job, one.time),
                          one.call.empty() ? "" : fmt::format(", before {}", one.call), at_text(one.place)));
  }
  return notes;
}

}  // namespace ranktape::report
