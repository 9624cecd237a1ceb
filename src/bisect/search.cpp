#include "bisect/search.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantities.h"

namespace ranktape::bisect {
namespace {

using Verdict = job::Bisection::Verdict;

// A control is a run without the candidate that is on trial.
constexpr uint32_t kLeastFailures = 3;  // of controls, before anything is called a cure
constexpr uint32_t kPassesPerControl = 8;
constexpr uint32_t kLongestGaps = 8;  // a failure has stopped if it stays away for so many of its usual gaps
constexpr double kMostLuckIfSteady = 0.11;  // two failures against two passes
constexpr size_t kMostFollowed = 4;
constexpr size_t kMostTogether = 3;

// Ends the search from any depth.
struct Stopped {
  std::string reason;
};

// A candidate with which the job failed in another way, and no sooner. A second fault may lie behind the
// first.
struct Lead {
  Candidate base;
  size_t trial = 0;  // its place among the trials
  Evidence evidence;
};

class Search {
 public:
  Search(const Bench& bench, const SearchLimits& limits) : bench_(bench), limits_(limits) {
    result_.trials.emplace_back();
  }

  job::Bisection carry_out() {
    try {
      result_.verdict = decide();
    } catch (const Stopped& stopped) {
      result_.stopped_by = stopped.reason;
      settle_for_steady();
      if (!result_.cure.settings.empty()) result_.verdict = Verdict::cured;
    }
    if (result_.verdict == Verdict::unfinished)
      for (const Candidate& candidate : candidates_) result_.untried += is_tried(candidate) ? 0 : 1;
    return result_;
  }

 private:
  Verdict decide() {
    while (unchanged().failures == 0) {
      if (unchanged().runs == limits_.runs.value_or(kPatience)) return Verdict::no_failure;
      run_control(unchanged());
    }
    if (is_programs_for_sure(first_) && limits_.spares_program) return Verdict::program;
    warn_of_blame();
    candidates_ = candidates_for(first_);
    if (candidates_.empty() && first_.ranks == 0)
      note(
          "No rank was recorded. Read the job's output, and check that all hosts can write to the "
          "recording.");
    if (candidates_.empty()) return Verdict::nothing_to_try;
    bench_.tell(fmt::format("the recording suggests {} to try", counted(candidates_.size(), "change")));
    if (try_each({}, candidates_)) return Verdict::cured;
    for (size_t followed = 0; followed < kMostFollowed && !leads_.empty(); followed++) {
      const Lead lead = take_best_lead();
      bench_.tell(
          fmt::format("the job got further after {}, so another change is added to that", lead.base.what()));
      if (try_each(lead, sequels_of(lead))) return Verdict::cured;
    }
    return Verdict::no_cure;
  }

  // The cheapest, and of those the one that got furthest.
  Lead take_best_lead() {
    const auto best = std::ranges::min_element(leads_, {}, [](const Lead& one) {
      return std::pair(one.base.cost(), UINT64_MAX - one.evidence.progress);
    });
    Lead lead = std::move(*best);
    leads_.erase(best);
    return lead;
  }

  void warn_of_blame() {
    if (first_.finding.blame == job::Blame::program)
      note("The finding blames the program. A setting that lets it pass may only hide the fault.");
    if (may_be_hidden_by_buffering(first_))
      note(
          "The ranks wait for each other, so no setting is tried that could buffer more. That would hide the "
          "deadlock until the messages grow.");
  }

  void note(const std::string& text) {
    bench_.tell(text);
    result_.notes.push_back(text);
  }

  static std::vector<Candidate> sequels_of(const Lead& lead) {
    const job::Settings base = lead.base.settings();
    std::vector<Candidate> sequels = candidates_for(lead.evidence);
    std::erase_if(sequels, [&](const Candidate& one) {
      const Change& change = one.changes[0];
      return one.changes.size() > 1 || change.tie == Tie::loaded ||
             (change.is_put_back && base.contains(change.settings.begin()->first));
    });
    return sequels;
  }

  static Candidate combined(Candidate base, const Candidate& more) {
    base.changes.insert(base.changes.end(), more.changes.begin(), more.changes.end());
    return base;
  }

  bool try_each(const Lead& lead, const std::vector<Candidate>& candidates) {
    for (const Candidate& found : candidates) {
      if (!cures(combined(lead.base, found), lead.trial)) continue;
      const Candidate* best = &found;
      for (const Candidate& other : candidates)
        if (may_improve_on(other, *best) && cures(combined(lead.base, other), lead.trial)) best = &other;
      drop_needless(combined(lead.base, *best));
      return true;
    }
    return false;
  }

  static bool may_improve_on(const Candidate& other, const Candidate& cure) {
    return other.cost() < cure.cost() && (other.changes[0].part.starts_with(cure.changes[0].part + "/") ||
                                          (other.changes[0].is_put_back && cure.cost() >= Cost::moderate));
  }

  void drop_needless(Candidate cure) {
    for (size_t i = cure.changes.size(); i-- > 0 && cure.changes.size() > 1;) {
      Candidate fewer = cure;
      fewer.changes.erase(fewer.changes.begin() + static_cast<ptrdiff_t>(i));
      if (cures(fewer, 0)) cure = std::move(fewer);
    }
  }

  bool is_tried(const Candidate& candidate) const {
    return std::ranges::find(result_.trials, candidate.settings(), &job::Trial::settings) !=
           result_.trials.end();
  }

  // The candidate has to do better than the unchanged job, and than the trial `base` that it adds to. Those
  // run in between, because a failure may also stop for reasons of its own, such as a full disk that is
  // emptied.
  bool cures(const Candidate& candidate, size_t base) {
    if (is_tried(candidate)) return false;
    job::Trial trial{candidate.settings(), candidate.what()};
    Run last = run(trial);
    result_.trials.push_back(trial);
    on_trial_ = candidate;
    base_ = base;
    failures_before_ = result_.trials[base].failures;
    for (uint32_t controls = 0; last.end == Run::End::passed && last.obstacle.empty();) {
      const bool is_unlikely = luck() <= kMostLuck;
      const bool has_failed_enough = rival().failures >= kLeastFailures;
      if (is_unlikely && has_failed_enough && has_base_failed_again()) {
        accept(true);
        return true;
      }
      if (is_unlikely || latest().runs >= (controls + 1) * (has_failed_enough ? kPassesPerControl : 1)) {
        run_control(has_base_failed_again() ? rival() : result_.trials[base]);
        controls++;
      } else {
        last = run(latest());
      }
    }
    on_trial_ = {};
    if (got_further(last) && candidate.changes.size() < kMostTogether)
      leads_.push_back({candidate, result_.trials.size() - 1, std::move(last.evidence)});
    return false;
  }

  bool got_further(const Run& failed) const {
    const Evidence& evidence = failed.evidence;
    if (!failed.obstacle.empty() || ways_to_fail_.contains(failed.how) || evidence.ranks == 0) return false;
    return evidence.progress > first_.progress ||
           (evidence.progress == first_.progress && evidence.calls != first_.calls);
  }

  bool has_base_failed_again() const { return result_.trials[base_].failures > failures_before_; }

  // Of the unchanged job and the base, the one that would more easily have passed as often as the candidate.
  job::Trial& rival() {
    job::Trial& base = result_.trials[base_];
    return chance_to_pass(base, latest().runs) > chance_to_pass(unchanged(), latest().runs) ? base
                                                                                            : unchanged();
  }

  // Each setting that is tried is one more chance for luck.
  double luck() {
    return std::min(1.0,
                    static_cast<double>(result_.trials.size() - 1) * chance_to_pass(rival(), latest().runs));
  }

  void accept(bool is_confirmed) {
    result_.cure = {.settings = latest().settings,
                    .change = latest().change,
                    .cost = on_trial_.loss(),
                    .runs = latest().runs,
                    .luck = luck(),
                    .is_confirmed = is_confirmed};
    on_trial_ = {};
  }

  // Cut short, the search still names a likely cure for a job that has never passed without it.
  void settle_for_steady() {
    if (!on_trial_.changes.empty() && result_.cure.settings.empty() && rival().failures == rival().runs &&
        has_base_failed_again() && chance_to_pass(rival(), latest().runs) < kMostLuckIfSteady)
      accept(false);
  }

  void run_control(job::Trial& control) {
    const bool is_first = control.failures == 0;
    uint32_t& passes = passes_in_a_row_[control.settings];
    if (!limits_.runs && !is_first &&
        passes >= std::max(kPatience, kLongestGaps * (control.runs - passes) / control.failures))
      throw Stopped{fmt::format("the failure has not come again in {} runs", passes)};
    Run done = run(control);
    passes = done.end == Run::End::passed ? passes + 1 : 0;
    if (done.end == Run::End::passed) return;
    ways_to_fail_.insert(done.how);
    if (is_first) first_ = std::move(done.evidence);
  }

  Run run(job::Trial& trial) {
    if (runs_ == limits_.runs.value_or(kDefaultRuns))
      throw Stopped{fmt::format("the limit of {} was reached", counted(runs_, "run"))};
    Run done = bench_.run(trial.settings);
    if (done.end == Run::End::stopped) throw Stopped{done.how};
    runs_++;
    trial.runs++;
    trial.obstacle = done.obstacle;
    if (done.end == Run::End::failed && trial.failures++ == 0) trial.failure = done.how;
    return done;
  }

  job::Trial& unchanged() { return result_.trials.front(); }
  job::Trial& latest() { return result_.trials.back(); }

  const Bench& bench_;
  SearchLimits limits_;
  job::Bisection result_;
  Evidence first_;  // of the first failure
  Names ways_to_fail_;
  std::vector<Candidate> candidates_;
  std::vector<Lead> leads_;
  Candidate on_trial_;            // it has passed all its runs so far
  size_t base_ = 0;               // the trial that it adds to
  uint32_t failures_before_ = 0;  // of that trial, when this one began
  std::map<job::Settings, uint32_t> passes_in_a_row_;
  uint32_t runs_ = 0;
};

}  // namespace

double chance_to_pass(const job::Trial& unchanged, uint32_t runs) {
  double chance = 1;
  for (uint32_t i = 0; i < runs; i++)
    chance *= (unchanged.runs - unchanged.failures + i + 1.0) / (unchanged.runs + i + 2.0);
  return chance;
}

job::Bisection search(const Bench& bench, const SearchLimits& limits) {
  return Search(bench, limits).carry_out();
}

}  // namespace ranktape::bisect
