// stall: a long wait that no other kind explains.
#include "diagnose/explanation.h"

namespace ranktape::diagnose {

std::optional<Claim> Stall::weigh(const WaitGraph& /*graph*/, const Root& root) {
  return root.shape == Root::Shape::long_wait ? std::optional(Claim{0, root.edges}) : std::nullopt;
}

Explanation Stall::of_waits(const WaitGraph& graph, const Claim& claim) {
  Stall facts{claim.edges[0]};
  const job::Operation& operation = facts.waiter.operation();
  for (const job::Rank& rank : operation.is_collective() ? graph.world.ranks : std::span<const job::Rank>())
    if (const job::Comm* comm = rank.comm(operation.comm);
        comm != nullptr && !comm->history.empty() && comm->history[0].number > operation.collective_number)
      facts.far_ahead.push_back(rank.rank);
  const Doubt doubt = facts.waiter.need->is_unexplained() ? Doubt::unexplained : Doubt::busy_peer;
  return {std::move(facts), claim.ranks, doubt};
}

}  // namespace ranktape::diagnose
