// The needs of OpenSHMEM's calls. Apart from waits on memory and locks, they are those of their kin in MPI.
#include "diagnose/waits/layers.h"

namespace ranktape::diagnose {

Needs shmem_needs(const WaitingThread& waiter) {
  const job::Operation& call = waiter.thread.call;
  switch (tape::role(call.call)) {
    case tape::Role::memory_wait:
    case tape::Role::memory_test: {
      const std::vector<RemoteWrite> writes = waiter.world.writes.into(waiter.rank.rank, call);
      return {{Dependency::memory, &call, writes.empty() ? RankSet() : RankSet(writes[0].writer->rank)}};
    }
    case tape::Role::memory_lock:
    case tape::Role::memory_test_lock: {
      const RankSet holders = waiter.world.locks.holders_of_variable(call.variable);
      return {holders.empty() ? Need{Dependency::unknown, &call}
                              : Need{Dependency::lock, &call, holders, holders, true}};
    }
    case tape::Role::memory_unlock: return ucx_needs(waiter);
    default: return mpi_needs(waiter);
  }
}

}  // namespace ranktape::diagnose
