// rank-killed: something outside the job killed a rank, or its host fell silent.
#include <csignal>
#include <set>

#include "diagnose/explanation.h"

namespace ranktape::diagnose {
namespace {

using job::EndKind;

// Whether the loss of a host would look like this to the others.
bool may_follow_loss(const AnalyzedWorld& world, const Explanation& symptom, const job::Rank& lost) {
  if (symptom.outcome == job::Outcome::hang) return symptom.is<Stall>();
  const job::Rank* first = symptom.culprits.empty() ? nullptr : world.find(symptom.culprits[0]);
  if (first == nullptr) return false;
  const job::End& end = first->end;
  // A host may go on writing for a moment after its network has failed, but not for long.
  constexpr uint64_t kLongestFailing = 5 * kSecond;
  if (lost.seen > end.time + kLongestFailing) return false;
  const bool is_from_below =
      (symptom.is<RankKilled>() && end.oom_kills == 0) || end.kind == EndKind::failed ||
      (end.kind == EndKind::fault && end.signal == SIGABRT && end.call != tape::Call::none);
  // Slurm may kill a watcher with the step, once a rank has failed.
  const bool was_overdue = end.time > lost.seen + 2 * lost.host->period_ns;
  return is_from_below && (was_overdue || lost.numbering.launcher != tape::Launcher::slurm);
}

}  // namespace

std::optional<Explanation> RankKilled::of_end(const AnalyzedWorld& world, const job::Rank& rank,
                                              const job::End& end) {
  const bool was_sent = end.kind == EndKind::terminated && end.sender != 0 && end.sender != rank.pid;
  if (!was_sent && end.kind != EndKind::killed && end.kind != EndKind::vanished) return std::nullopt;
  RankKilled facts{.rank = &rank, .is_order_clear = (was_sent || end.died_alone) && world.missing.empty()};
  for (const job::Rank& other : world.ranks) {
    if (&other == &rank || !other.end.is_untimely()) continue;
    const uint64_t lead = std::max(other.end.time, end.time) - end.time;
    if (end.kind != EndKind::vanished) facts.lead_ns = std::min(facts.lead_ns.value_or(lead), lead);
    facts.is_order_clear = facts.is_order_clear && (lead > job::kClockDoubt || other.shares_host_with(rank));
  }
  return Explanation{.facts = facts,
                     .culprits = {rank.rank},
                     .doubt = facts.is_order_clear ? Doubt::none : Doubt::order_of_deaths,
                     .blame = job::Blame::environment,
                     .is_proven = facts.is_order_clear,
                     .outcome = job::Outcome::crash};
}

std::optional<Explanation> RankKilled::behind_all(const AnalyzedWorld& world, const Explanation* symptom) {
  Explanation found{.blame = job::Blame::environment, .outcome = job::Outcome::crash};
  std::set<std::string_view> hosts;
  for (const job::Rank& rank : world.ranks) {
    if (rank.phase == tape::Phase::finalized) continue;
    const bool is_gone = rank.is_lost && rank.end.kind == EndKind::none;
    (is_gone ? found.culprits : found.victims).push_back(rank.rank);
    if (is_gone) hosts.insert(rank.host->name);
  }
  if (found.culprits.empty() || found.victims.empty()) return std::nullopt;
  const job::Rank& lost = *world.find(found.culprits[0]);
  if (symptom != nullptr && !may_follow_loss(world, *symptom, lost)) return std::nullopt;
  if (symptom != nullptr && symptom->outcome == job::Outcome::hang) found.outcome = job::Outcome::hang;
  found.facts = RankKilled{&lost, hosts.size()};
  return found;
}

}  // namespace ranktape::diagnose
