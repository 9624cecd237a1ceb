// Hosts that fell silent while others went on.
#include <fmt/format.h>

#include <csignal>
#include <set>

#include "diagnose/findings.h"
#include "job/words.h"

namespace ranktape::diagnose {
namespace {

// Whether the loss of a host would look like this to the others.
bool may_follow(const Scene& scene, const Finding& symptom, const job::Rank& lost) {
  if (symptom.outcome == job::Outcome::hang) return symptom.kind == job::Kind::stall;
  const job::Rank* first = symptom.culprits.empty() ? nullptr : scene.world.find(symptom.culprits[0]);
  if (first == nullptr) return false;
  const job::End end = job::end_of(*first);
  const bool is_from_below = (symptom.kind == job::Kind::rank_killed && first->view.fate.oom_kills == 0) ||
                             end.kind == job::EndKind::failed ||
                             (end.kind == job::EndKind::fault && end.signal == SIGABRT &&
                              first->tape.ending.call != tape::Call::none);
  // Slurm may kill a watcher with the step, once a rank has failed.
  const bool was_overdue = end.time > lost.seen() + 2 * lost.host.period_ns;
  return is_from_below && (was_overdue || lost.tape.process.launcher != tape::Launcher::slurm);
}

}  // namespace

std::optional<Finding> host_lost(const Scene& scene, const Finding* symptom) {
  Finding finding{.kind = job::Kind::rank_killed, .outcome = job::Outcome::crash};
  std::set<std::string> hosts;
  for (const job::Rank& rank : scene.world.ranks) {
    if (rank.tape.process.phase == tape::Phase::finalized) continue;
    const bool is_gone = rank.is_lost && job::end_of(rank).kind == job::EndKind::none;
    (is_gone ? finding.culprits : finding.victims).push_back(rank.rank);
    if (is_gone) hosts.insert(rank.host.name);
  }
  if (finding.culprits.empty() || finding.victims.empty()) return std::nullopt;
  const job::Rank& lost = *scene.world.find(finding.culprits[0]);
  if (symptom != nullptr && !may_follow(scene, *symptom, lost)) return std::nullopt;
  if (symptom != nullptr && symptom->outcome == job::Outcome::hang) finding.outcome = job::Outcome::hang;

  finding.summary =
      fmt::format("Host {} was lost{}, with {}: nothing has come from it since {}.", lost.host.name,
                  hosts.size() > 1 ? fmt::format(", and {} more", hosts.size() - 1) : "",
                  ranks_text(finding.culprits), job::moment_text(scene.job, lost.seen()));
  finding.evidence.push_back("how it showed: " +
                             (symptom != nullptr ? symptom->summary : "the launcher ended the other ranks."));
  if (const tape::Thread* thread = lost.main_thread(); thread != nullptr) {
    const std::optional<job::Place> place = job::place_of_site(scene.job, lost, thread->call.site);
    finding.evidence.push_back(fmt::format("rank {} was last seen {} {}{}", lost.rank,
                                           thread->inside != 0 ? "in" : "after", call_name(thread->call.call),
                                           job::at_text(place)));
    add_place(finding, place);
  }
  finding.advice = fmt::format(
      "Look in the batch system's log, and at {} and its network. If the host is up, `ranktape collect` "
      "fetches its tapes.",
      lost.host.name);
  return finding;
}

}  // namespace ranktape::diagnose
