// rank-stopped: ranks wait for one that a signal or a debugger has stopped.
#include "diagnose/explanation.h"

namespace ranktape::diagnose {

std::optional<Claim> RankStopped::weigh(const WaitGraph& graph, const Root& root) {
  if (root.shape != Root::Shape::absent_rank || !graph.world.find(root.ranks[0])->is_stopped())
    return std::nullopt;
  const std::optional<WaitEdge> waiter = root.longest_waiter();
  return waiter ? std::optional(Claim{Clue::kRecorded, {*waiter}, &Claim::kAllAlike}) : std::nullopt;
}

Explanation RankStopped::of_waits(const WaitGraph& graph, const Claim& claim) {
  const std::vector<job::Thread>& threads = graph.world.find(claim.ranks[0])->threads;
  const bool has_tracer =
      std::ranges::find(threads, job::KernelState::traced, &job::Thread::state) != threads.end();
  return {RankStopped{longest(claim.edges), has_tracer}, claim.ranks, Doubt::none, job::Blame::environment};
}

}  // namespace ranktape::diagnose
