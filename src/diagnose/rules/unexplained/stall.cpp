// stall: a long wait that no other kind explains.
#include "diagnose/explanation.h"

namespace ranktape::diagnose {
namespace {

// Such as the operation of a reduction, or an error handler.
bool runs_callback(const AnalyzedWorld& world, const Wait& wait) {
  const tape::RawStack* stack =
      wait.thread->is_inside ? world.details(*wait.rank).stack_of(wait.thread->tid) : nullptr;
  if (stack == nullptr) return false;
  const std::vector<stacks::Frame> frames = world.job.frames(*wait.rank, *stack);
  const auto own = std::ranges::find_if(
      frames, [](const stacks::Frame& one) { return one.origin != stacks::Origin::system; });
  // Without a line it may as well be a plugin of the library that is installed in an unusual place.
  return own != frames.end() && own->origin == stacks::Origin::user && own->line != 0 &&
         std::ranges::find(own, frames.end(), stacks::Origin::runtime, &stacks::Frame::origin) !=
             frames.end();
}

}  // namespace

std::optional<Claim> Stall::weigh(const WaitGraph& graph, const Root& root) {
  if (root.shape != Root::Shape::long_wait || FarDeadlock::find(graph)) return std::nullopt;
  return Claim{0, root.edges};
}

Explanation Stall::of_waits(const WaitGraph& graph, const Claim& claim) {
  Stall facts{claim.edges[0]};
  const job::Operation& operation = facts.waiter.operation();
  for (const job::Rank& rank : operation.is_collective() ? graph.world.ranks : std::span<const job::Rank>())
    if (const job::Comm* comm = rank.comm(operation.comm);
        comm != nullptr && !comm->history.empty() && comm->history[0].number > operation.collective_number)
      facts.far_ahead.push_back(rank.rank);
  const std::span<const Wait> waits =
      facts.waiter.need->is_unexplained() ? graph.world.waits() : std::span<const Wait>();
  Ranks in_callbacks;
  for (const Wait& wait : waits.first(std::min(waits.size(), graph.world.detail_allowance()))) {
    if (!graph.is_overdue(wait.rank->rank) || !runs_callback(graph.world, wait)) continue;
    if (in_callbacks.empty()) facts.in_callback = &wait;
    in_callbacks.push_back(wait.rank->rank);
  }
  if (!in_callbacks.empty())
    return {std::move(facts), sorted(std::move(in_callbacks)), Doubt::circumstantial, job::Blame::program};
  // The launcher has not started them, or they could not get as far as their first call.
  if (tape::role(operation.call) == tape::Role::init && !claim.ranks.empty() &&
      std::ranges::none_of(claim.ranks, [&](int32_t rank) { return graph.world.find(rank) != nullptr; }))
    return {std::move(facts), claim.ranks, Doubt::busy_peer, job::Blame::environment};
  const Doubt doubt = facts.waiter.need->is_unexplained() ? Doubt::unexplained : Doubt::busy_peer;
  return {std::move(facts), claim.ranks, doubt};
}

}  // namespace ranktape::diagnose
