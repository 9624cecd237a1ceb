// buffer-released: the memory of a buffer or window was released while MPI still had it.
#include "diagnose/symptom.h"
#include "job/model/addresses.h"

namespace ranktape::diagnose {
namespace {

Explanation released(BufferReleased facts, job::Site site, bool is_recorded) {
  return Explanation{.facts = facts,
                     .culprits = {facts.owner->rank},
                     .blame = job::Blame::program,
                     .spot = {facts.owner, site}}
      .rests_on_record(is_recorded);
}

// With MPI_BOTTOM, the address is in the datatype.
bool has_lost_buffer(const AnalyzedWorld& world, const job::Rank& rank, const job::Operation& operation) {
  return operation.buffer >= tape::kPage && operation.bytes != 0 && operation.bytes != tape::kNoSize &&
         operation.action != tape::Action::buffered_send && !tape::is_shmem(operation.call) &&
         !world.details(rank).was_mapped(operation.buffer);
}

std::optional<Explanation> lost_window(const Symptom& symptom, const job::Rank& owner) {
  const job::Thread* thread = symptom.rank.main_thread();
  for (const job::Comm& comm : owner.comms) {
    if (comm.call != tape::Call::MPI_Win_create || comm.freed != 0 || comm.window.bytes == 0) continue;
    const bool is_hit = &owner == &symptom.rank && symptom.address - comm.window.base < comm.window.bytes;
    const bool is_used = thread != nullptr && thread->is_inside && thread->call.comm == comm.id;
    if ((is_hit || is_used) && !symptom.world.details(owner).was_mapped(comm.window.base))
      return released({&owner, &comm, &owner != &symptom.rank}, comm.site, is_hit);
  }
  return std::nullopt;
}

// On one host a rank reads its peer's buffer itself, and is then the one that fails.
std::optional<Explanation> lost_by_peer(const Symptom& symptom) {
  const job::Rank& rank = symptom.rank;
  const AnalyzedWorld& world = symptom.world;
  if (symptom.is_fault && job::locate(world.job, rank, symptom.address).segment == nullptr)
    return std::nullopt;
  const bool looks_at_all = world.ranks.size() <= world.detail_allowance();
  for (const job::Rank& peer : world.ranks) {
    if (&peer == &rank || !(looks_at_all || peer.shares_host_with(rank))) continue;
    for (const job::Operation& operation : peer.operations) {
      const bool concerns =
          operation.peer == rank.rank || operation.peer == tape::kAnyPeer || operation.is_collective();
      if (concerns && has_lost_buffer(world, peer, operation))
        return released({&peer, &operation, true}, operation.site, false);
    }
    if (std::optional<Explanation> found = lost_window(symptom, peer)) return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Explanation> BufferReleased::behind(const Symptom& symptom) {
  if (!symptom.is_hang() && !symptom.is_in_library()) return std::nullopt;
  for (const job::Operation& operation : symptom.rank.operations) {
    // A bad pointer that faults in the very call that was given it needs no other name.
    const bool is_hit = symptom.address - operation.buffer < operation.bytes && !operation.is_blocking;
    if ((is_hit || !symptom.is_fault) && has_lost_buffer(symptom.world, symptom.rank, operation))
      return released({&symptom.rank, &operation}, operation.site, symptom.is_fault);
  }
  std::optional<Explanation> found = lost_window(symptom, symptom.rank);
  return found || symptom.is_hang() ? found : lost_by_peer(symptom);
}

void BufferReleased::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  for (const job::Rank& rank : world.ranks) {
    for (const job::Incident& incident : rank.incidents) {
      const auto* dead = incident.as<job::DeadBuffer>();
      if (dead == nullptr) continue;
      const tape::Role role = tape::role(dead->call);
      mistakes.push_back({.explanation = released({&rank, &incident}, dead->posted, false),
                          .origin = &rank,
                          .time = incident.latest,
                          .site = incident.site,
                          .harm = role == tape::Role::receive || tape::is_collective(role)
                                      ? Mistake::Harm::bad_write
                                      : Mistake::Harm::bad_read});
      // The operation may have completed in time, but it is this rank's buffer either way.
      mistakes.back().explanation.doubt = Doubt::none;
    }
  }
}

}  // namespace ranktape::diagnose
