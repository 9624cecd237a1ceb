// What each waiting thread needs, and from whom.
#pragma once

#include "diagnose/collectives.h"
#include "diagnose/matching.h"

namespace ranktape::diagnose {

enum class Want : uint8_t {
  message,    // a receive or probe that no send matches
  receiver,   // a send that no receive matches
  members,    // a collective that some have not entered
  agreement,  // a collective on which the members differ
  lock,
  target,    // a one-sided operation that its target has to answer
  memory,    // a variable that another rank is to write
  progress,  // matched, and under way
  unknown,
};

struct Need {
  Want want = Want::unknown;
  tape::Operation operation{};
  RankSet blamed;  // whom it waits for; may be null

  // It cannot complete unless all of these ranks act, or with `any`, one of them. Null where that is not
  // sure.
  RankSet releasers;
  bool any = false;
  bool maybe_done = false;  // among several requests, it may have completed unnoticed

  const Mismatch* mismatch = nullptr;
};

// A wait for MPI_Win_post or MPI_Win_complete, which are counted like messages.
inline bool is_epoch(const tape::Operation& operation) {
  return operation.tag == tape::kPostTag || operation.tag == tape::kCompleteTag;
}

inline bool is_flushed_by(const tape::Endpoint& endpoint, const tape::Flush& flush) {
  if (flush.endpoint == 0) return endpoint.life.ended == 0 && endpoint.worker == flush.worker;
  return endpoint.handle == flush.endpoint &&
         (endpoint.life.ended == 0 || endpoint.peer_uuid == flush.peer_uuid);
}

struct Wait {
  const job::Rank* rank = nullptr;
  const tape::Thread* thread = nullptr;
  bool polls = false;
  bool any = false;  // one need that is met ends it
  std::vector<Need> needs;
};

// The recent puts and atomics of OpenSHMEM, by their target. In memory_waits.cpp.
class RemoteWrites {
 public:
  struct Write {
    const job::Rank* writer;
    const tape::Access* access;

    uint64_t time() const { return writer->time_of(access->time); }
  };

  explicit RemoteWrites(const job::World& world);
  // Those to the variables that `target` waits for, the latest first.
  std::vector<Write> into(int32_t target, const tape::Operation& wait) const;

  // Those to the same variables on other ranks, by rank.
  std::map<int32_t, std::vector<Write>> beside(int32_t target, const tape::Operation& wait) const;

 private:
  std::map<int32_t, std::vector<Write>> by_target_;
};

// One world, with its operations joined across ranks.
struct Scene {
  Scene(const job::Job& whole, const job::World& part);

  // Empty for a rank that does not wait, or was not recorded.
  std::span<const Wait> waits_of(int32_t rank) const;

  // Null for a worker that is unknown, or in another world.
  const job::Rank* rank_of_worker(uint64_t uuid) const;

  const job::Job& job;
  const job::World& world;
  job::Peers peers;
  RemoteWrites writes;
  Matching matching;
  Collectives collectives;
  std::map<int32_t, std::vector<Wait>> waits;
};

// In one_sided.cpp
void add_one_sided_needs(Scene& scene, const job::Rank& rank, const tape::Operation& operation,
                         std::vector<Need>& needs);
// Of a call of OpenSHMEM that waits for a variable or a lock, or of a flush that the program asked of UCX.
Need need_below_mpi(const Scene& scene, const job::Rank& rank, const tape::Thread& thread);
// The ranks to which `rank` is closing an endpoint in MPI_Finalize, and whose worker has stopped answering.
std::vector<int32_t> unanswered_closes(const Scene& scene, const job::Rank& rank);
std::vector<const tape::Lock*> conflicting_locks(const job::Rank& holder, const job::Rank& waiter,
                                                 const tape::Operation& operation);

}  // namespace ranktape::diagnose
