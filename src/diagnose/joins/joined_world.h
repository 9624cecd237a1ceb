// One world, with what its ranks recorded joined across them.
#pragma once

#include "diagnose/joins/collectives.h"
#include "diagnose/joins/locks.h"
#include "diagnose/joins/matching.h"
#include "diagnose/joins/recent_calls.h"
#include "diagnose/joins/remote_writes.h"
#include "diagnose/joins/setups.h"
#include "job/model/peers.h"

namespace ranktape::diagnose {

class JoinedWorld {
 public:
  JoinedWorld(const job::Job& whole, const job::World& part);
  JoinedWorld(const JoinedWorld&) = delete;
  JoinedWorld& operator=(const JoinedWorld&) = delete;

  const job::World& model() const { return world_; }
  // Whether all ranks are done with MPI, and have recorded all their calls. What is left then is a defect.
  bool has_finalized() const;
  bool is_strict() const { return !ranks.empty() && ranks[0].use.is_strict; }
  bool is_nested() const { return world_.is_nested(); }
  bool is_rank(int32_t number) const { return number >= 0 && number < size; }
  // These give null for a process that was not recorded, or is in another world.
  const job::Rank* find(int32_t number) const { return world_.find(number); }
  const job::Rank* peer(job::PeerId id) const;

  const job::RankDetails& details(const job::Rank& rank) const { return job.details(rank); }
  // How many ranks a rule may ask the details of. In a large job each costs a read.
  size_t detail_allowance() const;

  // Whether no member has a doubt about the communicator.
  bool is_sure_everywhere(const job::Comm& comm) const { return is_sure_everywhere(comm.id); }
  bool is_sure_everywhere(job::CommId id) const { return !unsure_comms_.contains(id); }
  const RecentCalls& recent_calls() const;
  const std::vector<SetupDifference>& setup_differences() const;
  // Equal for calls on one line of the source, in any rank. `tid` may name a thread that is in that call,
  // whose stack has the line where a language binding hides it.
  uint64_t line_key(const job::Rank& rank, job::Site site, int32_t tid = 0) const;

  const job::Job& job;
  const int32_t index;
  const int32_t size;
  const std::span<const job::Rank> ranks;
  const Ranks missing;
  const bool is_without_calls;  // as all its ranks are, so it may not be a job of MPI at all
  const job::Peers peers;
  const Matching matching;
  const Collectives collectives;
  const Locks locks;
  const RemoteWrites writes;

 private:
  const job::World& world_;
  std::set<job::CommId> unsure_comms_;
  mutable std::optional<std::vector<SetupDifference>> setup_differences_;
  mutable std::optional<RecentCalls> recent_calls_;
  mutable std::map<std::pair<uint64_t, uint64_t>, uint64_t> line_keys_;
};

}  // namespace ranktape::diagnose
