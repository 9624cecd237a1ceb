#include "diagnose/search/causes.h"

#include <set>

#include "diagnose/symptom.h"

namespace ranktape::diagnose {
namespace {

// The least that a cause must weigh to take the place of a finding. Nothing if that one is a cause itself.
std::optional<uint32_t> weight_to_replace(const Explanation& plain) {
  if (plain.is<Signal, LibraryError, RankExited, Stall>()) return 0;
  if (plain.is<FlushStalled, WaitUnsatisfied>()) return Clue::kMistakeOnRecord;
  return std::nullopt;
}

bool is_failing_call(const Symptom& symptom, job::Site site) {
  return std::ranges::any_of(symptom.rank.threads, [&](const job::Thread& thread) {
    const bool has_failed = thread.error.site == site && symptom.time - thread.error.time < kSoonAfter;
    return has_failed || (thread.is_inside && thread.call.site == site);
  });
}

// How well a mistake explains the symptom: a clue, or zero.
uint32_t link(const Mistake& mistake, const Symptom& symptom) {
  const auto clue = [](bool is_sure) { return is_sure ? Clue::kRecorded : Clue::kMistakeOnRecord; };
  const job::EndKind end = symptom.end.kind;
  const bool writes = mistake.harm == Mistake::Harm::bad_write;
  if (mistake.harm == Mistake::Harm::refusal) {
    const job::Thread* thread = symptom.rank.main_thread();
    const bool is_that_call =
        thread == nullptr || mistake.time >= thread->call.since || symptom.time - mistake.time < kSoonAfter;
    return is_that_call && is_failing_call(symptom, mistake.site) ? clue(!symptom.is_hang()) : 0;
  }
  if (&symptom.rank == mistake.origin) {
    if (is_failing_call(symptom, mistake.site)) return clue(!symptom.is_hang());
    const bool is_soon = symptom.is_hang() || symptom.time - mistake.time < kSoonAfter;
    const bool is_own_choice = end == job::EndKind::aborted || end == job::EndKind::exited;
    if (is_soon && mistake.harm == Mistake::Harm::wrong_value)
      return clue(symptom.is_fault && symptom.is_in_library());
    if (is_soon && !is_own_choice && (symptom.is_hang() || symptom.is_in_library())) return clue(false);
    // What it overwrote in its own process may be anything, such as another function's frame.
    if (is_soon && writes && mistake.target == nullptr && end == job::EndKind::fault) return clue(false);
  }
  if (&symptom.rank != mistake.target || end != job::EndKind::fault) return 0;
  if (symptom.is_fault && symptom.address >= mistake.low && symptom.address < mistake.high) return clue(true);
  return writes || symptom.is_in_library() ? clue(false) : 0;
}

void keep_better(std::optional<Explanation>& best, std::optional<Explanation> other) {
  if (other && (!best || std::pair(other->clues, best->row()) > std::pair(best->clues, other->row())))
    best = std::move(other);
}

// Libraries look for many that a host does not have.
bool is_search_for_devices(const Symptom& symptom, const job::Incident& incident) {
  const auto* failure = incident.as<job::FabricFailure>();
  return incident.call == tape::Call::ibv_get_device_list ||
         (failure != nullptr && symptom.world.job.text(symptom.rank, failure->text) == "fi_getinfo");
}

// What UCX, libfabric or an adapter logged, and which of their calls failed, on the way to the symptom.
void add_complaints(Explanation& to, const Symptom& symptom) {
  constexpr size_t kMostEach = 4;
  constexpr size_t kMost = 12;
  for (const std::vector<const job::Incident*>& incidents :
       {symptom.incidents<job::UcxFailure>(), symptom.incidents<job::EndpointError>(),
        symptom.incidents<job::FabricFailure>(), symptom.incidents<job::LogLine>()})
    for (const job::Incident* incident : std::span(incidents).first(std::min(incidents.size(), kMostEach)))
      if (to.complaints.size() < kMost && !is_search_for_devices(symptom, *incident))
        to.complaints.push_back({&symptom.rank, incident});
  // A component that could not start is often missed only much later.
  size_t from_start = 0;
  for (const job::Incident& incident : symptom.rank.incidents)
    if (incident.as<job::LogLine>() != nullptr && incident.layer == tape::Layer::mpi &&
        tape::role(incident.call) == tape::Role::init && !symptom.follows(incident) &&
        symptom.may_come_from_below() && to.complaints.size() < kMostEach && from_start++ < 2)
      to.complaints.push_back({&symptom.rank, &incident});
}

}  // namespace

Explanation with_symptom(Explanation cause, Explanation symptom) {
  cause.outcome = symptom.outcome;
  append(cause.victims, symptom.culprits);
  append(cause.victims, symptom.victims);
  cause.symptom = std::make_shared<const Explanation>(std::move(symptom));
  return cause;
}

CauseSearch::CauseSearch(const AnalyzedWorld& world) : world_(world) {
  for_each_kind([&]<typename Kind>(Kind*) {
    if constexpr (requires { &Kind::find_mistakes; }) {
      const auto before = static_cast<ptrdiff_t>(mistakes_.size());
      Kind::find_mistakes(world, mistakes_);
      std::ranges::stable_sort(mistakes_.begin() + before, mistakes_.end(), {}, &Mistake::time);
    }
  });
  for (const Mistake& mistake : mistakes_) {
    if (mistake.harm == Mistake::Harm::none) continue;
    by_concerned_.emplace(mistake.origin->rank, &mistake);
    if (mistake.target != nullptr && mistake.target != mistake.origin)
      by_concerned_.emplace(mistake.target->rank, &mistake);
  }
}

std::optional<Explanation> CauseSearch::best_cause(const Symptom& symptom) const {
  std::optional<Explanation> best;
  for_each_kind([&]<typename Kind>(Kind*) {
    if constexpr (requires { &Kind::behind; }) keep_better(best, Kind::behind(symptom));
  });
  for (auto [entry, last] = by_concerned_.equal_range(symptom.rank.rank); entry != last; ++entry) {
    const uint32_t clues = link(*entry->second, symptom);
    if (clues == 0) continue;
    Explanation cause = entry->second->explanation;
    cause.rests_on_record(clues == Clue::kRecorded).clues = clues;
    keep_better(best, std::move(cause));
  }
  return best;
}

// What ran out on one rank often fails another first.
std::optional<Explanation> CauseSearch::cause_on_another_rank(const Symptom& symptom) const {
  const Explanation waiting{.outcome = job::Outcome::hang};
  size_t allowance = world_.detail_allowance();
  for (const job::Rank& other : world_.ranks) {
    if (&other == &symptom.rank || other.incidents.empty()) continue;
    const Symptom theirs(world_, other, waiting);
    if (theirs.incidents<job::Exhaustion>().empty()) continue;
    if (std::optional<Explanation> cause = best_cause(theirs); cause && cause->clues == Clue::kRecorded)
      return cause->rests_on_record(false);
    if (--allowance == 0) break;
  }
  return std::nullopt;
}

Explanation CauseSearch::behind_end(const job::Rank& rank, Explanation plain) const {
  if (!weight_to_replace(plain)) return plain;
  const Symptom symptom(world_, rank, plain);
  std::optional<Explanation> cause = best_cause(symptom);
  if (!cause && symptom.is_in_library()) cause = cause_on_another_rank(symptom);
  add_complaints(cause ? *cause : plain, symptom);
  return cause ? with_symptom(std::move(*cause), std::move(plain)) : plain;
}

// Where there are too many, the first few, and the first few that have anything on record.
std::vector<const job::Rank*> CauseSearch::ranks_to_examine(const Explanation& hang) const {
  std::vector<const job::Rank*> ranks;
  std::set<int32_t> seen;
  const size_t allowance = world_.detail_allowance();
  for (const Ranks* some : {&hang.culprits, &hang.victims}) {
    for (const int32_t number : *some) {
      const job::Rank* rank = world_.find(number);
      if (rank == nullptr || ranks.size() == 2 * allowance) continue;
      const bool has_record = !rank->incidents.empty() || by_concerned_.contains(number);
      if ((has_record || ranks.size() < allowance) && seen.insert(number).second) ranks.push_back(rank);
    }
  }
  return ranks;
}

Explanation CauseSearch::behind_hang(Explanation plain) const {
  std::optional<Explanation> best;
  for_each_kind([&]<typename Kind>(Kind*) {
    if constexpr (requires { &Kind::behind_waits; }) keep_better(best, Kind::behind_waits(world_, plain));
  });
  if (best) return with_symptom(std::move(*best), std::move(plain));
  const std::optional<uint32_t> least = weight_to_replace(plain);
  if (!least) return plain;
  Explanation unexplained;
  for (const job::Rank* rank : ranks_to_examine(plain)) {
    const Symptom symptom(world_, *rank, plain);
    std::optional<Explanation> cause = best_cause(symptom);
    if (cause && cause->clues < *least) cause.reset();
    add_complaints(cause ? *cause : unexplained, symptom);
    keep_better(best, std::move(cause));
  }
  if (!best) {
    plain.complaints = std::move(unexplained.complaints);
    return plain;
  }
  // However sure the cause is, the job may yet get over it.
  best->is_proven = false;
  return with_symptom(std::move(*best), std::move(plain));
}

std::vector<Explanation> CauseSearch::warnings(std::span<const Explanation> errors) const {
  constexpr size_t kTold = SIZE_MAX;
  const auto key_of = [&](const Explanation& one) {
    return std::pair(one.row(),
                     one.spot.rank != nullptr ? world_.line_key(*one.spot.rank, one.spot.site) : 0);
  };
  std::vector<Explanation> all;
  std::vector<Ranks> first_culprits;
  std::map<std::pair<size_t, uint64_t>, size_t> indices;
  for (const Explanation& error : mistakes_.empty() ? std::span<const Explanation>() : errors)
    indices[key_of(error)] = kTold;
  for (const Mistake& mistake : mistakes_) {
    const size_t index = indices.try_emplace(key_of(mistake.explanation), all.size()).first->second;
    if (index == kTold) continue;
    if (index == all.size()) {
      all.emplace_back(mistake.explanation).outcome = job::Outcome::healthy;
      first_culprits.push_back(mistake.explanation.culprits);
      continue;
    }
    all[index].times += mistake.explanation.times;
    append(all[index].culprits, mistake.explanation.culprits);
    if (mistake.explanation.culprits != first_culprits[index])
      all[index].alike = mistake.explanation.culprits;
  }
  for (Explanation& warning : all) {
    warning.culprits = sorted(std::move(warning.culprits));
    if (!warning.alike.empty()) warning.alike = warning.culprits;
  }
  return all;
}

}  // namespace ranktape::diagnose
