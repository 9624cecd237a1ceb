// stale-mkey: a key was used after its region had been withdrawn, or after it had been destroyed itself.
#include "diagnose/rules/remote_access.h"
#include "diagnose/symptom.h"

namespace ranktape::diagnose {
namespace {

// Handles are used again, so it is the last key that had this one.
const job::RemoteKey* destroyed_key(const job::RankDetails& details, uint64_t handle, job::Time time) {
  const job::RemoteKey* key = nullptr;
  for (const job::RemoteKey& one : details.remote_keys)
    if (one.life.layer == tape::Layer::ucp && one.handle == handle && one.life.created < time &&
        (key == nullptr || one.life.created > key->life.created))
      key = &one;
  return key != nullptr && key->life.ended != 0 && key->life.ended <= time ? key : nullptr;
}

}  // namespace

void StaleMkey::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  for (const job::Rank& rank : world.ranks) {
    for (const job::Incident& incident : rank.incidents) {
      const auto* use = incident.as<job::ReleasedKeyUse>();
      const job::RemoteKey* key =
          use != nullptr ? destroyed_key(world.details(rank), use->key, incident.first) : nullptr;
      if (key == nullptr) continue;
      Explanation found{.facts = StaleMkey{DestroyedKey{&rank, &incident, key}},
                        .culprits = {rank.rank},
                        .blame = job::Blame::program,
                        .spot = {&rank, key->life.end_site}};
      mistakes.push_back(
          {found.rests_on_record(true), &rank, incident.latest, incident.site, Mistake::Harm::bad_read});
    }
  }
  for (const BadAccess& bad : find_bad_accesses(world))
    if (bad.landing == BadAccess::Landing::withdrawn_region)
      mistakes.push_back(mistake_of(StaleMkey{bad}, bad, *bad.target, bad.regions[0]->life.end_site));
}

std::optional<TransportFailure> StaleMkey::of_transport(const AnalyzedWorld& world) {
  const std::optional<FailedRequest> failed = first_failed_request(world);
  if (!failed || failed->reason != FailedRequest::Reason::withdrawn_region) return std::nullopt;
  return failure_of(StaleMkey{*failed}, world, *failed, *failed->connection.peer, true);
}

// On one host a remote key maps the peer's memory, and a pointer into that dies with the key.
std::optional<Explanation> StaleMkey::behind(const Symptom& symptom) {
  const std::optional<SegmentFault> fault =
      symptom.is_fault ? segment_fault(symptom.world, symptom.rank, symptom.address) : std::nullopt;
  if (!fault || fault->segment->life.ended == 0 || !fault->segment->went_with_key) return std::nullopt;
  return Explanation{.facts = StaleMkey{*fault},
                     .culprits = {symptom.rank.rank},
                     .blame = job::Blame::program,
                     .spot = {&symptom.rank, fault->segment->life.end_site}}
      .rests_on_record(false);
}

}  // namespace ranktape::diagnose
