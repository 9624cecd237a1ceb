// Who holds the locks that others ask for: those on windows, and the lock variables of OpenSHMEM.
#pragma once

#include <map>

#include "diagnose/joins/rank_set.h"
#include "job/model/job.h"

namespace ranktape::diagnose {

// Whether two locks, or a lock and an operation, concern a common target. Either may stand for all.
inline bool targets_overlap(int32_t a, int32_t b) {
  return a == b || a == tape::kAnyPeer || b == tape::kAnyPeer;
}

struct Holders {
  RankSet ranks;
  RankSet with_target;      // the same, and the rank whose window is locked, if that is one rank
  bool is_certain = false;  // one of them has flushed under its lock
};

class Locks {
 public:
  explicit Locks(const job::World& world);

  // Those whose locks keep `waiter` from getting `wanted`.
  Holders blocking(const job::Rank& waiter, const job::Lock& wanted) const;
  RankSet holders_of_variable(uint64_t variable) const;

 private:
  struct Held {
    int32_t holder;
    const job::Lock* lock;
  };

  Holders find_holders(const job::Lock& wanted, int32_t except) const;

  std::map<std::tuple<job::CommId, bool, int32_t>, std::vector<Held>>
      held_;  // by window, exclusivity and target
  std::map<uint64_t, RankSet> by_variable_;
  mutable std::map<std::tuple<job::CommId, bool, int32_t>, Holders> answers_;
};

// The locks that `waiter` has asked for and may still lack, of those that `operation` needs.
std::vector<const job::Lock*> wanted_locks(const job::Rank& waiter, const job::Operation& operation);
// The lock of `holder` that holds up `operation` of `waiter`, or null.
const job::Lock* conflicting_lock(const job::Rank& holder, const job::Rank& waiter,
                                  const job::Operation& operation);

}  // namespace ranktape::diagnose
