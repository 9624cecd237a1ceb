// deadlock: ranks, or the threads of one, wait for each other, and no single call stands out as the wrong
// one.
#include "diagnose/explanation.h"
#include "diagnose/rules/cycles.h"

namespace ranktape::diagnose {
namespace {

uint32_t clues_at(const WaitGraph& graph, const WaitEdge& edge) {
  if (edge.operation().is_epoch() || is_in_message_cycle(graph, edge)) return Clue::kClosedCycle;
  return has_peer_gone_on(graph, edge) ? Clue::kPeerWentOn : 0;
}

// Another thread of its rank waits for this one's mutex or end, and so cannot make the call that is missing.
bool holds_up_own_rank(const WaitEdge& edge) {
  return std::ranges::find(edge.rank().threads, edge.wait->thread->tid, &job::Thread::awaited_thread) !=
         edge.rank().threads.end();
}

// Wildcard receives that expect as many messages from each source leave a send out if one source sends more.
const Flow* surplus_against(const AnalyzedWorld& world, const WaitEdge& send) {
  const job::Operation& operation = send.operation();
  if (!send.is(Dependency::receiver) || !world.matching.has_used_any_source(operation.peer, operation.comm))
    return nullptr;
  std::map<uint64_t, std::vector<const Flow*>> by_count;
  for (const Flow& flow : world.matching.inbox(operation.peer))
    if (flow.envelope.comm == operation.comm && flow.envelope.tag == operation.tag)
      by_count[flow.sent].push_back(&flow);
  if (by_count.size() != 2 || by_count.rbegin()->second.size() != 1) return nullptr;
  const Flow* most = by_count.rbegin()->second[0];
  return most->wildcard_site != 0 && most->envelope.source != send.rank().rank ? most : nullptr;
}

}  // namespace

std::optional<Claim> Deadlock::weigh(const WaitGraph& graph, const Root& root) {
  if (root.shape == Root::Shape::absent_rank) {
    const job::Rank& absent = *graph.world.find(root.ranks[0]);
    if (absent.is_stopped() || thread_cycle(absent).empty()) return std::nullopt;
    return Claim{Clue::kRecorded + Clue::kClosedCycle};
  }
  if (root.shape != Root::Shape::cycle || (root.ranks.size() == 1 && !root.edges[0].need->is_for_message() &&
                                           !root.edges[0].is(Dependency::partitions)))
    return std::nullopt;
  // Other things being equal, a cycle of messages is told from its lowest rank, and any other from its oldest
  // wait.
  const WaitEdge& first = *std::ranges::max_element(root.edges, {}, [&](const WaitEdge& edge) {
    const uint32_t clues = clues_at(graph, edge);
    return std::tuple(clues, edge.is_direct(), holds_up_own_rank(edge),
                      clues == Clue::kClosedCycle ? -edge.rank().rank : 0);
  });
  return Claim{clues_at(graph, first), {first}};
}

Explanation Deadlock::of_waits(const WaitGraph& graph, const Claim& claim) {
  if (claim.edges.empty()) {
    const job::Rank* knotted = graph.world.find(claim.ranks[0]);
    return {.facts = Deadlock{{}, nullptr, knotted, thread_cycle(*knotted)},
            .culprits = claim.ranks,
            .doubt = Doubt::none,
            .blame = job::Blame::program,
            .spot = {knotted, 0, knotted->main_tid()}};
  }
  const WaitEdge& first = claim.edges[0];
  Deadlock facts{graph.cycle_through(first)};
  Ranks culprits = first.operation().is_epoch() || !is_in_message_cycle(graph, first)
                       ? Ranks()
                       : graph.message_cycle_of(first.rank().rank);
  for (const WaitEdge& edge : facts.cycle) culprits.push_back(edge.rank().rank);
  for (const WaitEdge& edge : std::span(facts.cycle).first(std::min<size_t>(facts.cycle.size(), 2)))
    if (facts.surplus == nullptr) facts.surplus = surplus_against(graph.world, edge);
  if (facts.surplus != nullptr) culprits.push_back(facts.surplus->envelope.source);
  const Doubt doubt = doubt_about(graph, facts.cycle);
  return {.facts = std::move(facts),
          .culprits = sorted(std::move(culprits)),
          .doubt = doubt,
          .blame = job::Blame::program,
          .spot = Spot::of(first)};
}

}  // namespace ranktape::diagnose
