// resource-limit: a rank ran into a limit of its process or its host.
#include <cerrno>

#include "diagnose/symptom.h"

namespace ranktape::diagnose {
namespace {

using tape::Limit;

Explanation limit_met(const job::Rank& rank, Limit limit, job::Usage usage, const job::Incident* failure,
                      bool is_recorded) {
  return Explanation{.facts = ResourceLimit{&rank, limit, usage, failure},
                     .culprits = {rank.rank},
                     .blame = job::Blame::environment}
      .rests_on_record(is_recorded);
}

bool is_at_limit(const job::Usage& usage) {
  constexpr uint64_t kSlack = 2;
  return usage.limit != 0 && usage.used + kSlack >= usage.limit;
}

// A program may free memory and try again.
bool is_last_registration(const job::Rank& rank, const job::Incident& incident) {
  const auto* lack = incident.as<job::Exhaustion>();
  return lack != nullptr && lack->limit == Limit::locked_memory && tape::is_transport(incident.call) &&
         tape::layer_of(incident.call) != tape::Layer::ucp &&
         std::ranges::none_of(rank.regions,
                              [&](const job::Region& one) { return one.life.created > incident.latest; });
}

std::optional<Explanation> shortage_below(const Symptom& symptom) {
  const job::Rank& rank = symptom.rank;
  Explanation found{.culprits = {rank.rank}, .blame = job::Blame::environment};
  if (const std::optional<RequestPile> pile = symptom.is_hang() ? std::nullopt : request_pile_of(rank)) {
    found.facts = ResourceLimit{.rank = &rank, .pile = pile};
    found.blame = job::Blame::program;
    return found.rests_on_record(false);
  }
  for (const job::Incident* incident : symptom.incidents<job::FailedSystemCall>()) {
    const int32_t error = incident->as<job::FailedSystemCall>()->error;
    if (error != ENOSPC && error != EDQUOT && error != EFBIG && error != ENOMEM && error != ENOBUFS) continue;
    found.facts = ResourceLimit{.rank = &rank, .refusal = SystemFailure(symptom.world.job, rank, *incident)};
    return found.rests_on_record(!symptom.is_fault);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Explanation> ResourceLimit::behind(const Symptom& symptom) {
  const job::Rank& rank = symptom.rank;
  // The libraries get over some shortages, by another way of doing the same. The last one stuck.
  std::vector<const job::Incident*> incidents = symptom.incidents<job::Exhaustion>();
  if (symptom.is_fault && !symptom.is_in_library()) incidents.clear();
  for (auto last = incidents.rbegin(); last != incidents.rend(); ++last) {
    const job::Exhaustion& lack = *(*last)->as<job::Exhaustion>();
    if (lack.limit == Limit::space) return std::nullopt;
    if (lack.limit != Limit::none)
      return limit_met(rank, lack.limit, {0, lack.amount}, *last, !symptom.is_fault);
  }
  if (std::optional<Explanation> found =
          symptom.may_come_from_below() ? shortage_below(symptom) : std::nullopt)
    return found;
  // The program's own calls are not recorded, but a process that ends at its limit has most likely met it.
  const job::End& end = symptom.end;
  if (is_at_limit(end.descriptors))
    return limit_met(rank, Limit::descriptors, end.descriptors, nullptr, false);
  if (is_at_limit(end.mappings)) return limit_met(rank, Limit::mappings, end.mappings, nullptr, false);
  return std::nullopt;
}

std::optional<TransportFailure> ResourceLimit::of_transport(const AnalyzedWorld& world) {
  for (const job::Rank& rank : world.ranks)
    for (const job::Incident& incident : rank.incidents)
      if (is_last_registration(rank, incident))
        return TransportFailure{limit_met(rank, Limit::locked_memory,
                                          {0, incident.as<job::Exhaustion>()->amount}, &incident, true),
                                incident.first, true};
  return std::nullopt;
}

}  // namespace ranktape::diagnose
