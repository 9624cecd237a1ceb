#include "report/diagnosis.h"

#include "base/quantities.h"
#include "diagnose/diagnose.h"
#include "report/ignored.h"
#include "report/wording/finding.h"
#include "tape/terms/runtime.h"

namespace ranktape::report {
namespace {

std::vector<RankSet> awaited_by_rank(const diagnose::AnalyzedWorld& world) {
  std::vector<RankSet> all(static_cast<size_t>(world.size));
  for (const job::Rank& rank : world.ranks) {
    std::vector<const RankSet*> sets;
    for (const diagnose::Wait& wait : world.waits_of(rank.rank))
      for (const diagnose::Need& need : wait.needs)
        if (!need.awaited.empty()) sets.push_back(&need.awaited);
    if (sets.empty()) continue;
    // Uniting a large set with others would copy it for each rank that shares it.
    constexpr size_t kLargestUnited = 1024;
    RankSet& own = all[static_cast<size_t>(rank.rank)] = **std::ranges::max_element(sets, {}, &RankSet::size);
    if (sets.size() == 1 || own.size() > kLargestUnited) continue;
    diagnose::Ranks united;
    for (const RankSet* set : sets) diagnose::append(united, *set);
    own = RankSet::of(std::move(united));
  }
  return all;
}

// A place that has no name either is in a binary that is missing, which has a note of its own.
bool lacks_lines(const job::Finding& finding) {
  return !finding.where.empty() && std::ranges::all_of(finding.where, [](const job::Place& place) {
    return place.line == 0 && !place.function.empty() && place.function.find("+0x") == std::string::npos;
  });
}

}  // namespace

WordedDiagnosis diagnosis_of(const job::Job& job, Extra extra) {
  const diagnose::Diagnosis facts = diagnose::diagnose(job);
  WordedDiagnosis worded{.outcome = facts.outcome, .has_stranded_ranks = facts.has_stranded_ranks};
  for (const auto& [world, explanation] : facts.findings)
    worded.findings.push_back(finding_of(*world, explanation));
  // The ranks may have moved between the finding and the last look at them. Still, nobody else ended the job.
  const std::vector<job::Finding>& ended_for = job.manifest.ended_for;
  if (!ended_for.empty() && std::ranges::none_of(worded.findings, &job::Finding::is_error)) {
    worded.outcome = job::Outcome::hang;
    worded.findings.insert(worded.findings.begin(), ended_for.begin(), ended_for.end());
    worded.notes.emplace_back(
        "The job was ended for this finding, but the last look at its ranks no longer shows it.");
  }
  worded.findings.insert(worded.findings.end(), job.manifest.withdrawn.begin(), job.manifest.withdrawn.end());
  std::erase_if(worded.findings,
                [&](const job::Finding& one) { return is_ignored(one, job.manifest.ignored); });
  for (const auto& [world, explanation] : facts.suspicions)
    worded.notes.push_back("Too early to call a hang: " + finding_of(*world, explanation).summary);
  const bool is_empty =
      facts.outcome == job::Outcome::unknown && !job.has_calls() && !job.damaged && job.notes.empty();
  const std::vector<std::string>& command = job.manifest.command;
  if (is_empty && job.manifest.status > 0 && !command.empty() && tape::is_launcher_name(command[0]))
    worded.notes.push_back(
        fmt::format("{} ended with status {} before any rank was seen to call MPI. If it could not start the "
                    "ranks, or gave up "
                    "on them, its own message says why.",
                    file_name(command[0]), job.manifest.status));
  if (is_empty)
    worded.notes.emplace_back(
        "No rank, and no call of MPI, UCX, libfabric or verbs, reached this directory. If the ranks ran on "
        "hosts that do not share "
        "it, `ranktape collect` fetches them. A static binary cannot be recorded, "
        "nor one that is started without LD_PRELOAD or with RANKTAPE_DISABLE.");
  if (!worded.findings.empty() && lacks_lines(worded.findings[0]))
    worded.notes.emplace_back(
        "No source line is known. Compile with -g, or give the debug files to `ranktape report "
        "--debug-dir`.");
  if (extra == Extra::awaited)
    for (const auto& world : facts.worlds) worded.awaited.push_back(awaited_by_rank(*world));
  if (extra == Extra::times || facts.outcome == job::Outcome::interrupted)
    for (const auto& world : facts.worlds)
      if (std::optional<TimeSpent> time = time_spent_by(*world)) worded.times.push_back(std::move(*time));
  return worded;
}

}  // namespace ranktape::report
