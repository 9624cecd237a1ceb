#include "diagnose/diagnose.h"

#include "diagnose/search/ends.h"
#include "diagnose/search/exceptions.h"
#include "diagnose/search/hangs.h"
#include "diagnose/search/inquire.h"

namespace ranktape::diagnose {
namespace {

using job::Outcome;

struct Verdict {
  std::vector<Explanation> findings;
  std::vector<Explanation> suspicions;
  bool is_interrupted = false;
  bool is_unclear = false;
};

std::vector<Explanation> explained_hangs(const AnalyzedWorld& world, const CauseSearch& causes,
                                         uint64_t threshold_ns) {
  std::vector<Explanation> hangs = find_hangs(world, threshold_ns);
  for (Explanation& hang : hangs) hang = causes.behind_hang(std::move(hang));
  return hangs;
}

void add_cause_of_all(const AnalyzedWorld& world, Verdict& verdict) {
  const job::Manifest& manifest = world.job.manifest;
  const bool was_stopped = manifest.stop_time_ns != 0 || manifest.command_signal != 0;
  if (verdict.findings.empty() && (!verdict.is_interrupted || was_stopped)) return;
  std::optional<Explanation> cause;
  for_each_kind([&]<typename Kind>(Kind*) {
    if constexpr (requires { &Kind::behind_all; }) {
      if (!cause)
        cause = Kind::behind_all(world, verdict.findings.empty() ? nullptr : verdict.findings.data());
    }
  });
  if (!cause) return;
  if (!verdict.findings.empty())
    cause->symptom = std::make_shared<const Explanation>(std::move(verdict.findings[0]));
  verdict.findings = {std::move(*cause)};
}

bool is_effect_of(const AnalyzedWorld& world, const TransportFailure& failure, const Explanation& finding) {
  constexpr uint64_t kAftermath = 30 * kSecond;
  if (finding.outcome == Outcome::hang) return !finding.is_proven;
  const job::Rank* rank = finding.culprits.empty() ? nullptr : world.find(finding.culprits[0]);
  return !finding.is<RankKilled>() && rank != nullptr && rank->end.time - failure.time < kAftermath;
}

// What failed or hung after a connection broke is its effect.
void add_transport_failure(const AnalyzedWorld& world, std::vector<Explanation>& findings) {
  std::optional<TransportFailure> first;
  for_each_kind([&]<typename Kind>(Kind*) {
    if constexpr (requires { &Kind::of_transport; }) {
      std::optional<TransportFailure> one = Kind::of_transport(world);
      if (one && (!first || one->time < first->time)) first = std::move(one);
    }
  });
  if (!first || std::ranges::any_of(world.ranks, [time = first->time](const job::Rank& rank) {
        return rank.end.is_untimely() && rank.end.time < time;
      }))
    return;
  const bool has_effect = !findings.empty() && is_effect_of(world, *first, findings[0]);
  Explanation& cause = first->explanation;
  const bool has_recovered = std::ranges::any_of(
      world.ranks, [time = first->time](const job::Rank& rank) { return rank.verbs_recovered > time; });
  cause.outcome = first->is_programs && !has_recovered ? Outcome::error : Outcome::healthy;
  if (!has_effect) return findings.push_back(std::move(cause));
  if (findings[0].row() == cause.row() ||
      (findings[0].is<Unreachable>() && cause.doubt == Doubt::unexplained))
    return;
  cause.is_proven = cause.is_proven && (first->is_programs || findings[0].outcome != Outcome::hang);
  findings[0] = with_symptom(std::move(cause), std::move(findings[0]));
}

// Its ranks were last seen at some moment that had nothing to do with their waits.
bool was_cut_short(const AnalyzedWorld& world, const Verdict& verdict) {
  const job::Manifest& manifest = world.job.manifest;
  const bool is_of_cores = manifest.is_snapshot && manifest.clock.doubt_ns == 0;
  return verdict.is_interrupted || is_of_cores || std::ranges::any_of(world.ranks, &job::Rank::is_lost);
}

std::vector<Explanation> findings_of_whole(const AnalyzedWorld& world) {
  std::vector<Explanation> all;
  for_each_kind([&]<typename Kind>(Kind*) {
    if constexpr (requires { &Kind::of_world; }) {
      if (std::optional<Explanation> one = Kind::of_world(world)) all.push_back(std::move(*one));
    }
  });
  return all;
}

// Ranks that share a processor are slow in every other way too.
std::vector<Explanation> findings_of_slowness(const AnalyzedWorld& world) {
  std::vector<Explanation> all;
  if (timed_seconds(world) < kLeastSlowSeconds) return all;
  for_each_kind([&]<typename Kind>(Kind*) {
    if constexpr (requires { &Kind::of_timing; }) {
      std::optional<Explanation> one = Kind::of_timing(world);
      if (!one || (!all.empty() && all[0].is<SharedProcessor>() &&
                   std::ranges::includes(all[0].culprits, one->culprits)))
        return;
      all.emplace_back(std::move(*one)).outcome = Outcome::healthy;
    }
  });
  return all;
}

Verdict judge(const AnalyzedWorld& world) {
  std::vector<Explanation> of_world = findings_of_whole(world);
  if (const auto error = std::ranges::find_if(of_world, &Explanation::is_error); error != of_world.end())
    return {{std::move(*error)}};

  const CauseSearch causes(world);
  EndVerdict ends = judge_ends(world, causes);
  Verdict verdict{.is_interrupted = ends.is_interrupted,
                  .is_unclear = ends.has_vanished_ranks || !world.missing.empty()};
  if ((ends.explanations.empty() && !ends.is_intended) || ends.were_killed_together)
    verdict.findings = explained_hangs(world, causes, world.job.manifest.hang_after_ns);
  if (!ends.explanations.empty() && (verdict.findings.empty() || !verdict.findings[0].is_proven))
    verdict.findings = std::move(ends.explanations);
  add_cause_of_all(world, verdict);
  add_transport_failure(world, verdict.findings);
  add_exception(world, verdict.findings);
  if (verdict.findings.empty() && was_cut_short(world, verdict))
    verdict.suspicions = explained_hangs(world, causes, kProofTime);
  std::vector<Explanation> warnings = causes.warnings(verdict.findings);
  for (std::vector<Explanation>* some : {&verdict.findings, &verdict.suspicions})
    if (!some->empty() && some->front().is_error()) inquire(world, some->front(), !warnings.empty());
  std::ranges::move(warnings, std::back_inserter(verdict.findings));
  if (std::ranges::none_of(verdict.findings, &Explanation::is_error))
    std::ranges::move(findings_of_slowness(world), std::back_inserter(verdict.findings));
  std::ranges::move(of_world, std::back_inserter(verdict.findings));
  return verdict;
}

bool has_stranded_ranks(const AnalyzedWorld& world) {
  const auto is_gone = [](const job::Rank& rank) { return rank.end.is_dead && rank.end.is_untimely(); };
  if (!world.job.live || std::ranges::none_of(world.ranks, is_gone)) return false;
  const Proof proof(world, true);
  return std::ranges::any_of(world.ranks, [&](const job::Rank& rank) {
    return !rank.end.is_dead && rank.phase != tape::Phase::finalized && proof.is_proven(rank.rank);
  });
}

void adopt(const AnalyzedWorld& world, std::vector<Explanation> findings,
           std::vector<WorldExplanation>& all) {
  for (Explanation& one : findings) {
    one.victims = sorted(std::move(one.victims));
    std::erase_if(one.victims, [&](int32_t rank) { return std::ranges::binary_search(one.culprits, rank); });
    all.push_back({&world, std::move(one)});
  }
}

// A rank may well expect a program that it runs to fail. That matters only if the job then fails too.
void excuse_nested_ends(std::vector<WorldExplanation>& findings) {
  const auto is_nested = [](const WorldExplanation& one) { return one.world->is_nested(); };
  if (std::ranges::any_of(findings, [&](const WorldExplanation& one) {
        return one.explanation.is_error() && !is_nested(one);
      }))
    return;
  for (WorldExplanation& one : findings)
    if (is_nested(one) && one.explanation.outcome != Outcome::hang)
      one.explanation.outcome = Outcome::healthy;
}

// A job in which no rank was recorded may still have something to say of its launcher.
void add_failed_start(const job::Job& job, Diagnosis& diagnosis) {
  static const job::World empty;
  if (!job.launcher) return;
  const AnalyzedWorld& world =
      *diagnosis.worlds.emplace_back(std::make_unique<const AnalyzedWorld>(job, empty));
  adopt(world, findings_of_whole(world), diagnosis.findings);
}

Outcome outcome_without_error(const job::Job& job, bool is_interrupted, bool is_unclear) {
  bool is_over = true;
  for (const job::World& world : job.worlds)
    for (const job::Rank& rank : world.ranks)
      is_over = is_over && (rank.end.kind != job::EndKind::none || rank.phase == tape::Phase::finalized);
  // The rank whose end made the launcher stop the others may be among those that were lost.
  if (is_interrupted)
    return job.damaged && job.manifest.interrupt == 0 ? Outcome::unknown : Outcome::interrupted;
  if (job.was_running()) return Outcome::running;
  if (!is_over && (job.manifest.interrupt != 0 || job.manifest.command_signal != 0))
    return Outcome::interrupted;
  return job.has_calls() && is_over && !is_unclear && !job.damaged ? Outcome::healthy : Outcome::unknown;
}

}  // namespace

Diagnosis diagnose(const job::Job& job) {
  Diagnosis diagnosis;
  std::vector<WorldExplanation>& findings = diagnosis.findings;
  bool is_interrupted = false;
  bool is_unclear = false;
  for (const job::World& one : job.worlds) {
    const AnalyzedWorld& world =
        *diagnosis.worlds.emplace_back(std::make_unique<const AnalyzedWorld>(job, one));
    Verdict verdict = judge(world);
    is_interrupted = is_interrupted || (verdict.is_interrupted && !one.is_nested());
    is_unclear = is_unclear || (verdict.is_unclear && !one.is_nested());
    diagnosis.has_stranded_ranks = diagnosis.has_stranded_ranks || has_stranded_ranks(world);
    adopt(world, std::move(verdict.findings), findings);
    adopt(world, std::move(verdict.suspicions), diagnosis.suspicions);
  }
  if (job.worlds.empty()) add_failed_start(job, diagnosis);
  excuse_nested_ends(findings);
  const auto is_error = [](const WorldExplanation& one) { return one.explanation.is_error(); };
  // A job that was ended for a hang had one, even if its last snapshot falls short of the proof that an
  // earlier one gave.
  if (job.manifest.ended_hang && std::ranges::none_of(findings, is_error))
    std::ranges::move(std::exchange(diagnosis.suspicions, {}), std::back_inserter(findings));
  // Across worlds, a wait that nothing explains is most likely a wait for the world that has a finding.
  std::ranges::stable_sort(findings, {}, [](const WorldExplanation& one) {
    return std::tuple(!one.explanation.is_error(), one.explanation.outcome == Outcome::hang,
                      one.explanation.is<Stall>());
  });
  if (findings.empty() || !is_error(findings[0])) {
    diagnosis.outcome = outcome_without_error(job, is_interrupted, is_unclear);
  } else {
    const bool has_crashed = std::ranges::any_of(
        findings, [](const WorldExplanation& one) { return one.explanation.outcome == Outcome::crash; });
    diagnosis.outcome = has_crashed ? Outcome::crash : findings[0].explanation.outcome;
  }
  return diagnosis;
}

}  // namespace ranktape::diagnose
