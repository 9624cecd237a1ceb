// The need of a flush or transfer that the program has asked of UCX itself, or of the in-tree transport.
#include "diagnose/joins/links.h"
#include "diagnose/waits/layers.h"

namespace ranktape::diagnose {

Needs ucx_needs(const WaitingThread& waiter) {
  const job::TransportRequest* request = waiter.rank.transport_request_of(waiter.thread.tid);
  // Only the rank's endpoints tell whom a flush of its whole worker waits for.
  const bool reads_details = request != nullptr && request->peer == 0;
  Ranks targets;
  for (const ServedRequest& served :
       served_requests(waiter.world, waiter.rank, waiter.thread.tid, reads_details))
    targets.push_back(served.target->rank);
  const Dependency dependency = targets.empty() ? Dependency::unknown : Dependency::target;
  return {{dependency, &waiter.thread.call, RankSet::of(std::move(targets))}};
}

}  // namespace ranktape::diagnose
