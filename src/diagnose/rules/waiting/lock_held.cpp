// lock-held: ranks wait for a lock whose holder does not get to unlock it.
#include <set>

#include "diagnose/explanation.h"

namespace ranktape::diagnose {

std::optional<Claim> LockHeld::weigh(const WaitGraph& /*graph*/, const Root& root) {
  if (root.shape != Root::Shape::absent_rank && root.shape != Root::Shape::cycle) return std::nullopt;
  std::vector<WaitEdge> waiters = edges_for(Dependency::lock, root.edges);
  if (waiters.empty()) return std::nullopt;
  return Claim{Clue::kRecorded, std::move(waiters),
               root.shape == Root::Shape::cycle ? nullptr : &Claim::kAllAlike};
}

Explanation LockHeld::of_waits(const WaitGraph& graph, const Claim& claim) {
  constexpr size_t kMostHolders = 8;
  LockHeld facts{longest(claim.edges)};
  Ranks culprits;
  std::set<const void*> seen;
  const auto add_holders_for = [&](const WaitEdge& edge) {
    const RankSet& awaited = edge.need->awaited;
    if (awaited.identity() != nullptr && !seen.insert(awaited.identity()).second) return;
    for (const int32_t number : awaited) {
      culprits.push_back(number);
      const job::Rank* holder = graph.world.find(number);
      if (facts.holders.size() < kMostHolders &&
          std::ranges::find(facts.holders, holder, &Holder::rank) == facts.holders.end())
        facts.holders.push_back({holder, conflicting_lock(*holder, edge.rank(), edge.operation())});
    }
  };
  add_holders_for(facts.waiter);
  std::ranges::for_each(claim.edges, add_holders_for);
  // Without a flush under it, a lock may only have been asked for.
  const bool is_held = !facts.waiter.need->releasers.empty();
  const Spot spot{facts.holders[0].rank, facts.holders[0].lock->site};
  return {.facts = std::move(facts),
          .culprits = sorted(std::move(culprits)),
          .doubt = is_held ? Doubt::none : Doubt::circumstantial,
          .blame = job::Blame::program,
          .spot = spot};
}

}  // namespace ranktape::diagnose
