#include "diagnose/diagnose.h"

#include <algorithm>

#include "diagnose/findings.h"
#include "diagnose/verbs.h"
#include "tape/format/variables.h"

namespace ranktape::diagnose {
namespace {

using job::Outcome;

constexpr uint64_t kAtOnce = 50 * kMillisecond;

struct Verdict {
  std::vector<Finding> findings;
  std::vector<Finding> suspicions;  // waits that were cut short before they could be called a hang
  bool interrupted = false;
  bool is_unclear = false;
};

bool died_together(const job::World& world) {
  uint64_t first = UINT64_MAX;
  uint64_t last = 0;
  for (const job::Rank& rank : world.ranks) {
    const job::End end = job::end_of(rank);
    if (end.kind != job::EndKind::killed) return false;
    first = std::min(first, end.time);
    last = std::max(last, end.time);
  }
  return last - first < kAtOnce;
}

// Hydra then kills all ranks without a warning, just as it does after one has died.
bool has_reached_time_limit(const job::Job& job, const job::World& world) {
  constexpr double kStartDoubt = 1;  // seconds by which the launcher's clock may have begun earlier
  std::string_view text = world.ranks[0].setting("MPIEXEC_TIMEOUT");
  const double limit = take_number(text).value_or(0);
  const double age = static_cast<double>(job::end_of(world.ranks[0]).time - job.start) / kSecond;
  return limit > 0 && age + kStartDoubt >= limit;
}

// One of ranks that are killed together is bound to die first.
void doubt_first_death(const job::Job& job, const job::World& world, Failures& failures) {
  if (failures.findings.empty()) return;
  Finding& finding = failures.findings[0];
  if (finding.kind != job::Kind::rank_killed || world.find(finding.culprits[0])->view.fate.oom_kills != 0)
    return;
  if (has_reached_time_limit(job, world)) {
    failures = {.interrupted = true};
  } else if (world.ranks.size() > 1) {
    finding.proven = false;
    finding.evidence.emplace_back(
        "all ranks were killed within a moment, so they may also have been killed together");
  }
}

void note_awaited(const Scene& scene, Diagnosis& diagnosis) {
  for (const auto& [rank, waits] : scene.waits) {
    std::vector<RankSet> sets;
    for (const Wait& wait : waits)
      for (const Need& need : wait.needs)
        if (need.blamed && !need.blamed->empty()) sets.push_back(need.blamed);
    // One set, which all who wait for it share, is not copied.
    std::vector<int32_t> all;
    for (const RankSet& set : sets.size() > 1 ? sets : std::vector<RankSet>())
      all.insert(all.end(), set->begin(), set->end());
    if (!sets.empty())
      diagnosis.awaited[{scene.world.index, rank}] = sets.size() > 1 ? make_set(std::move(all)) : sets[0];
  }
}

// What failed or hung after a connection broke is its effect.
void add_breakdown(const Scene& scene, std::vector<Finding>& findings) {
  std::optional<Breakdown> breakdown = first_breakdown(scene);
  if (!breakdown) return;
  Finding& cause = breakdown->finding;
  for (const job::Rank& rank : scene.world.ranks)
    if (const job::End end = job::end_of(rank);
        end.kind > job::EndKind::completed && end.time < breakdown->time)
      return;
  cause.outcome = breakdown->is_own ? Outcome::error : Outcome::healthy;
  const auto is_effect = [&](const Finding& one) {
    constexpr uint64_t kAftermath = 30 * kSecond;
    if (one.outcome == Outcome::hang) return !one.proven;
    const job::Rank* rank = one.culprits.empty() ? nullptr : scene.world.find(one.culprits[0]);
    return one.kind != job::Kind::rank_killed && rank != nullptr &&
           job::end_of(*rank).time - breakdown->time < kAftermath;
  };
  if (findings.empty() || !is_effect(findings[0])) return findings.push_back(std::move(cause));
  const Finding& effect = findings[0];
  if (effect.kind == cause.kind) return;
  cause.outcome = effect.outcome;
  cause.proven = cause.proven && (breakdown->is_own || effect.outcome != Outcome::hang);
  cause.evidence.push_back("how it showed: " + effect.summary);
  for (const std::vector<int32_t>* ranks : {&effect.culprits, &effect.victims})
    cause.victims.insert(cause.victims.end(), ranks->begin(), ranks->end());
  cause.victims = *make_set(std::move(cause.victims));
  findings[0] = std::move(cause);
}

void add_lost_host(const Scene& scene, Verdict& verdict) {
  const job::Manifest& manifest = scene.job.manifest;
  const bool was_stopped = manifest.stop_time_ns != 0 || manifest.command_signal != 0;
  if (verdict.findings.empty() && (!verdict.interrupted || was_stopped)) return;
  if (std::optional<Finding> finding =
          host_lost(scene, verdict.findings.empty() ? nullptr : verdict.findings.data()))
    verdict.findings = {std::move(*finding)};
}

Verdict judge(const job::Job& job, const job::World& world, Diagnosis& diagnosis) {
  Verdict verdict;
  if (std::optional<Finding> finding = wrong_launcher(world)) {
    for (const job::Rank& rank : world.ranks)
      if (job::end_of(rank).kind == job::EndKind::fault) finding->outcome = Outcome::crash;
    verdict.findings.push_back(std::move(*finding));
    return verdict;
  }
  Scene scene(job, world);
  note_awaited(scene, diagnosis);
  const Defects defects = find_defects(scene);
  Failures failures = find_failures(scene, defects);
  if (died_together(world)) doubt_first_death(job, world, failures);
  verdict.interrupted = failures.interrupted;
  verdict.is_unclear = failures.vanished || !world.missing().empty();
  if ((failures.findings.empty() && !failures.intended) || died_together(world))
    for (Finding& hang : find_hangs(scene, job.manifest.hang_after_ns))
      verdict.findings.push_back(explain_hang(scene, defects, std::move(hang)));
  if (!failures.findings.empty() && (verdict.findings.empty() || !verdict.findings[0].proven))
    verdict.findings = std::move(failures.findings);
  add_lost_host(scene, verdict);
  add_breakdown(scene, verdict.findings);
  const bool is_of_cores = job.manifest.is_snapshot && job.manifest.clock.doubt_ns == 0;
  const bool was_cut_off =
      std::any_of(world.ranks.begin(), world.ranks.end(), [](const job::Rank& rank) { return rank.is_lost; });
  if (verdict.findings.empty() && (verdict.interrupted || was_cut_off || is_of_cores))
    for (Finding& suspicion : find_hangs(scene, kProofTime))
      verdict.suspicions.push_back(explain_hang(scene, defects, std::move(suspicion)));
  for (Finding& warning : warnings_of(defects, verdict.findings))
    verdict.findings.push_back(std::move(warning));
  return verdict;
}

void adopt(const job::World& world, std::vector<Finding> findings, std::vector<Finding>& all) {
  for (Finding& finding : findings) {
    finding.world = world.index;
    std::erase_if(finding.victims, [&](int32_t rank) {
      return std::binary_search(finding.culprits.begin(), finding.culprits.end(), rank);
    });
    all.push_back(std::move(finding));
  }
}

// A job that was ended for a hang had one, even if its last snapshot falls short of the proof that an earlier
// one gave.
void weigh_suspicions(const job::Job& job, const std::vector<Finding>& suspicions, Diagnosis& diagnosis) {
  const bool are_hangs =
      job.manifest.ended_hang && std::ranges::none_of(diagnosis.findings, &Finding::is_error);
  for (const Finding& suspicion : suspicions) {
    if (are_hangs) {
      diagnosis.findings.push_back(suspicion);
    } else {
      diagnosis.notes.push_back("Too early to call a hang: " + suspicion.summary);
    }
  }
}

Outcome outcome_without_error(const job::Job& job, bool interrupted, bool is_unclear) {
  bool is_over = true;
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      is_over = is_over && (job::end_of(rank).kind != job::EndKind::none ||
                            rank.tape.process.phase == tape::Phase::finalized);
    }
  }
  // The rank whose end made the launcher stop the others may be among those that were lost.
  if (interrupted)
    return job.damaged && job.manifest.interrupt == 0 ? Outcome::unknown : Outcome::interrupted;
  if (job.was_running()) return Outcome::running;
  if (!is_over && (job.manifest.interrupt != 0 || job.manifest.command_signal != 0))
    return Outcome::interrupted;
  return job.has_calls() && is_over && !is_unclear && !job.damaged ? Outcome::healthy : Outcome::unknown;
}

}  // namespace

Diagnosis diagnose(const job::Job& job) {
  Diagnosis diagnosis;
  std::vector<Finding> suspicions;
  bool interrupted = false;
  bool is_unclear = false;
  for (const job::World& world : job.worlds) {
    Verdict verdict = judge(job, world, diagnosis);
    interrupted = interrupted || verdict.interrupted;
    is_unclear = is_unclear || verdict.is_unclear;
    adopt(world, std::move(verdict.findings), diagnosis.findings);
    adopt(world, std::move(verdict.suspicions), suspicions);
  }
  weigh_suspicions(job, suspicions, diagnosis);
  // Across worlds, a wait that nothing explains is most likely a wait for the world that has a finding.
  std::vector<Finding>& findings = diagnosis.findings;
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return std::tuple(!a.is_error(), a.outcome == Outcome::hang, a.kind == job::Kind::stall) <
           std::tuple(!b.is_error(), b.outcome == Outcome::hang, b.kind == job::Kind::stall);
  });
  if (findings.empty() || !findings[0].is_error()) {
    diagnosis.outcome = outcome_without_error(job, interrupted, is_unclear);
  } else {
    const bool crashed = std::any_of(findings.begin(), findings.end(),
                                     [](const Finding& one) { return one.outcome == Outcome::crash; });
    diagnosis.outcome = crashed ? Outcome::crash : findings[0].outcome;
  }
  if (diagnosis.outcome == Outcome::unknown && !job.has_calls() && !job.damaged && job.notes.empty())
    diagnosis.notes.emplace_back(
        "No call of MPI, UCX or verbs reached this directory. If the ranks ran on hosts that do not share "
        "it, `ranktape collect` fetches them. A static binary cannot be recorded, "
        "nor one that is started without LD_PRELOAD or with RANKTAPE_DISABLE.");
  findings.insert(findings.end(), job.manifest.withdrawn.begin(), job.manifest.withdrawn.end());
  return diagnosis;
}

}  // namespace ranktape::diagnose
