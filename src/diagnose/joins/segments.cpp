#include "diagnose/joins/segments.h"

#include "job/model/addresses.h"

namespace ranktape::diagnose {

std::optional<SegmentFault> segment_fault(const JoinedWorld& world, const job::Rank& rank, uint64_t address) {
  const job::Segment* segment = job::locate(world.job, rank, address).segment;
  if (segment == nullptr) return std::nullopt;
  SegmentFault fault{&rank, segment, world.peers.owner_of_segment(rank, segment->identity), nullptr};
  if (segment->life.layer == tape::Layer::mpi || fault.owner == nullptr) return fault;
  // The endpoint to the owner that was being made, or had last been made, when the segment was attached.
  for (const job::Endpoint& endpoint : world.details(rank).endpoints)
    if (world.peers.with_id(endpoint.peer) == fault.owner && endpoint.life.created <= segment->life.created &&
        (fault.endpoint == nullptr || endpoint.life.created > fault.endpoint->life.created))
      fault.endpoint = &endpoint;
  return fault;
}

std::vector<OwnerAction> owner_actions(const JoinedWorld& world, const job::Rank& owner, uint64_t segment,
                                       job::PeerId worker, job::Time until) {
  using What = OwnerAction::What;
  std::vector<OwnerAction> actions;
  for (const job::Incident& incident : owner.incidents)
    if (const auto* cut = incident.as<job::Truncation>(); cut != nullptr && cut->segment == segment)
      actions.push_back({What::truncated, incident.first, incident.site, cut});
  const std::vector<job::Segment>& segments = world.details(owner).segments;
  const auto detached = std::ranges::find_if(
      segments, [&](const job::Segment& one) { return one.identity == segment && one.life.ended != 0; });
  if (detached != segments.end())
    actions.push_back({What::detached, detached->life.ended, detached->life.end_site});
  for (const job::Worker& one : owner.workers)
    if (worker != 0 && one.id == worker) actions.push_back({What::destroyed_worker, one.life.ended});
  if (owner.phase >= tape::Phase::finalizing) actions.push_back({What::last_fence, owner.fenced});
  actions.push_back({What::left_pmix, owner.left_pmix});
  actions.push_back({What::ended, owner.end.time});
  std::erase_if(actions, [&](const OwnerAction& one) { return one.time == 0 || one.time > until; });
  std::ranges::stable_sort(actions, {}, &OwnerAction::time);
  return actions;
}

const job::Rank* who_truncated(const JoinedWorld& world, const job::Rank& rank, uint64_t segment) {
  const job::Rank* found = nullptr;
  for (const job::Rank& other : world.ranks)
    for (const job::Incident& incident : other.incidents)
      if (const auto* cut = incident.as<job::Truncation>();
          cut != nullptr && cut->segment == segment && other.shares_host_with(rank))
        found = &other;
  return found;
}

}  // namespace ranktape::diagnose
