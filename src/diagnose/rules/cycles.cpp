#include "diagnose/rules/cycles.h"

namespace ranktape::diagnose {
namespace {

bool may_be_upset_by_wildcard(const Matching& matching, const WaitEdge& edge) {
  const job::Operation& operation = edge.operation();
  if (edge.is(Dependency::receiver)) return matching.has_used_any_source(operation.peer, operation.comm);
  if (operation.tag == tape::kAnyTag) return matching.has_used_any_source(edge.rank().rank, operation.comm);
  return matching.flow(edge.rank().rank, {operation.comm, operation.peer, operation.tag}).wildcard_site != 0;
}

}  // namespace

bool has_gone_on_without(const WaitGraph& graph, int32_t rank, int32_t other) {
  return std::ranges::any_of(graph.edges_of(rank), [&](const WaitEdge& edge) {
    return edge.is(Dependency::members) && edge.need->awaited.contains(other);
  });
}

bool has_peer_gone_on(const WaitGraph& graph, const WaitEdge& edge) {
  return edge.is_direct() && has_gone_on_without(graph, edge.operation().peer, edge.rank().rank);
}

bool is_in_message_cycle(const WaitGraph& graph, const WaitEdge& edge) {
  const Ranks& cycle = graph.message_cycle_of(edge.rank().rank);
  return edge.is_direct() && !cycle.empty() && &graph.message_cycle_of(edge.operation().peer) == &cycle;
}

Doubt doubt_about(const WaitGraph& graph, std::span<const WaitEdge> cycle) {
  for (const WaitEdge& edge : cycle) {
    if (edge.wait->ends_with_any && edge.wait->needs.size() > 1) return Doubt::wildcard;
    if (edge.need->is_unexplained() || edge.operation().action == tape::Action::buffered_send)
      return Doubt::circumstantial;
    if (!edge.need->is_for_message() || graph.world.size <= 2) continue;
    if (!edge.is_direct() || may_be_upset_by_wildcard(graph.world.matching, edge)) return Doubt::wildcard;
  }
  return Doubt::none;
}

}  // namespace ranktape::diagnose
