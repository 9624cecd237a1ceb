// rank-outside: ranks wait for one that makes no calls. It computes, sleeps, or waits for something else.
#include "diagnose/explanation.h"
#include "diagnose/joins/thread_waits.h"

namespace ranktape::diagnose {
namespace {

// MPI progresses its own workers, and no others.
const job::Worker* neglected_worker_of(const job::RankDetails& details, const job::Rank& rank) {
  for (const job::EventSource& source : details.event_state.sources)
    for (const job::Worker& worker : rank.workers)
      if (source.kind == tape::SourceKind::worker && source.handle == worker.handle &&
          worker.life.ended == 0 && worker.is_neglected())
        return &worker;
  return nullptr;
}

}  // namespace

std::optional<Claim> RankOutside::weigh(const WaitGraph& /*graph*/, const Root& root) {
  const std::optional<WaitEdge> waiter =
      root.shape == Root::Shape::absent_rank ? root.longest_waiter() : std::nullopt;
  return waiter ? std::optional(Claim{0, {*waiter}, &Claim::kAllAlike}) : std::nullopt;
}

Explanation RankOutside::of_waits(const WaitGraph& graph, const Claim& claim) {
  const WaitEdge& edge = longest(claim.edges);
  const int32_t awaited =
      *std::ranges::find_if(claim.ranks, [&](int32_t one) { return edge.need->awaited.contains(one); });
  RankOutside facts{edge, graph.world.find(awaited), 0};
  bool is_in_kernel = false;
  if (const std::vector<ThreadWait> chain = follow_thread_waits(graph.world.job, *facts.rank); !chain.empty())
    facts.holder = chain.back().holder;
  for (const job::Thread& thread : facts.rank->threads) {
    if (thread.of_runtime || (facts.holder != nullptr && &thread != facts.holder)) continue;
    facts.processor_share += thread.processor_share;
    is_in_kernel = is_in_kernel || thread.state == job::KernelState::uninterruptible;
  }
  if (facts.rank->spins_on_worker() &&
      (facts.neglected = neglected_worker_of(graph.world.details(edge.rank()), edge.rank())) != nullptr) {
    facts.neglectful = &edge.rank();
    Ranks both = claim.ranks;
    both.push_back(edge.rank().rank);
    return {facts, sorted(std::move(both)), Doubt::circumstantial, job::Blame::program};
  }
  const bool has_wildcard = std::ranges::any_of(claim.edges, [](const WaitEdge& one) {
    return one.is(Dependency::message) && !one.is_direct() && one.need->awaited.size() > 2;
  });
  return {.facts = facts,
          .culprits = claim.ranks,
          .doubt = has_wildcard                   ? Doubt::wildcard
                   : edge.is(Dependency::unknown) ? Doubt::circumstantial
                                                  : Doubt::none,
          // Only a device or a file system keeps a thread in an uninterruptible sleep.
          .blame = is_in_kernel ? job::Blame::environment : job::Blame::program};
}

}  // namespace ranktape::diagnose
