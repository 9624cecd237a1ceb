// deadlock, across worlds: two ranks each wait in a message that the other does not match. The proof and the
// wait-for graph are those of one world, so it is never more than likely.
#include "diagnose/explanation.h"

namespace ranktape::diagnose {
namespace {

std::optional<FarDeadlock> far_deadlock_at(const job::Job& job, const WaitEdge& edge) {
  const std::optional<FarMessage> message = far_message_of(job, edge.rank(), edge.operation());
  if (!message || message->is_matched != false || message->peer->quiet_ns() < job.manifest.hang_after_ns / 2)
    return std::nullopt;
  for (const job::Operation& theirs : message->peer->operations) {
    const std::optional<FarMessage> back =
        theirs.awaited_by != 0 ? far_message_of(job, *message->peer, theirs) : std::nullopt;
    if (back && back->peer == &edge.rank() && back->is_matched == false)
      return FarDeadlock{edge, *message, &theirs};
  }
  return std::nullopt;
}

}  // namespace

std::optional<FarDeadlock> FarDeadlock::find(const WaitGraph& graph) {
  if (graph.world.job.worlds.size() < 2) return std::nullopt;
  const std::span<const Wait> waits = graph.world.waits();
  for (const Wait& wait : waits.first(std::min(waits.size(), graph.world.detail_allowance())))
    for (const WaitEdge& edge :
         graph.is_overdue(wait.rank->rank) ? graph.edges_of(wait.rank->rank) : std::span<const WaitEdge>())
      if (std::optional<FarDeadlock> found = far_deadlock_at(graph.world.job, edge)) return found;
  return std::nullopt;
}

// Both worlds see it, and the earlier one tells it.
std::optional<Claim> FarDeadlock::weigh(const WaitGraph& graph, const Root& root) {
  const std::optional<FarDeadlock> found = root.shape == Root::Shape::long_wait ? find(graph) : std::nullopt;
  if (!found || found->message.peer->world < graph.world.index) return std::nullopt;
  return Claim{Clue::kClosedCycle, {found->waiter}};
}

Explanation FarDeadlock::of_waits(const WaitGraph& graph, const Claim& claim) {
  const WaitEdge& edge = claim.edges[0];
  return {.facts = far_deadlock_at(graph.world.job, edge).value(),
          .culprits = {edge.rank().rank},
          .blame = job::Blame::program,
          .spot = Spot::of(edge)};
}

}  // namespace ranktape::diagnose
