// unmatched-message: a receive or probe that no send matches, in MPI or UCP, or a send of verbs that finds no
// receive.
#include "diagnose/explanation.h"
#include "diagnose/rules/cycles.h"

namespace ranktape::diagnose {
namespace {

std::vector<NearMiss> close_misses(const AnalyzedWorld& world, const WaitEdge& receive) {
  std::vector<NearMiss> misses = near_misses_at(world, receive.rank().rank, receive.operation());
  std::erase_if(misses, [](const NearMiss& miss) { return !miss.is_between_the_same(); });
  return misses;
}

// It is the last that its source sent to anyone, and the first of its sort.
bool is_stray(const AnalyzedWorld& world, const NearMiss& miss) {
  return miss.flow->received == 0 &&
         std::ranges::none_of(world.find(miss.flow->envelope.source)->channels,
                              [&](const job::Channel& other) {
                                return other.last_send_time > miss.flow->at_sender->last_send_time;
                              });
}

// In a cycle of messages, a near miss tells a wrong envelope from a wrong order. A longer cycle has near
// misses by chance, so there it takes one that stands out.
std::optional<WaitEdge> miss_in_message_cycle(const WaitGraph& graph, std::span<const WaitEdge> receives) {
  std::vector<WaitEdge> strays;
  for (const WaitEdge& edge : receives) {
    if (!is_in_message_cycle(graph, edge)) continue;
    const std::vector<NearMiss> misses = close_misses(graph.world, edge);
    if (!misses.empty() && graph.message_cycle_of(edge.rank().rank).size() <= 2) return edge;
    if (std::ranges::any_of(misses, [&](const NearMiss& miss) { return is_stray(graph.world, miss); }))
      strays.push_back(edge);
  }
  return strays.size() == 1 ? std::optional(strays[0]) : std::nullopt;
}

// The clues for a receive that closes no cycle of messages. Nothing if it is only a link, whose source is
// held up itself.
std::optional<uint32_t> clues_for(const WaitGraph& graph, const WaitEdge& edge, bool has_wildcard_rival) {
  const std::vector<NearMiss> misses = close_misses(graph.world, edge);
  if (has_peer_gone_on(graph, edge)) return Clue::kPeerWentOn + (misses.empty() ? 0 : Clue::kNearMiss);
  // Any rank that runs ahead leaves a near miss for a wildcard.
  if (!edge.is_direct()) return misses.empty() ? 0 : Clue::kCoincidence;
  // A wildcard puts all its sources into the cycle, so there a link with a near miss says more than the
  // cycle.
  return has_wildcard_rival && !misses.empty() ? std::optional(Clue::kCoincidence) : std::nullopt;
}

// Of the waits at workers of UCP, one for which a message went astray, or else the oldest.
std::optional<Claim> weigh_ucp_messages(const Root& root) {
  const std::vector<WaitEdge> edges = edges_for(Dependency::ucp_message, root.edges);
  for (const WaitEdge& edge : edges)
    if (edge.need->awaited_message->mismatch != AwaitedMessage::Mismatch::none)
      return Claim{Clue::kRecorded, {edge}};
  return edges.empty() ? std::nullopt : std::optional(Claim{Clue::kClosedCycle, {edges[0]}});
}

Explanation ucp_message_without_send(const WaitEdge& edge) {
  const AwaitedMessage& awaited = *edge.need->awaited_message;
  const std::optional<int32_t> source = awaited.stray ? std::optional(awaited.stray.sender->rank)
                                        : awaited.sources.size() == 1 ? std::optional(awaited.sources[0])
                                                                      : std::nullopt;
  // Whether a message arrived before its handler was set is not recorded.
  const bool is_guess = awaited.mismatch == AwaitedMessage::Mismatch::late_handler;
  return {.facts = UnmatchedMessage{UnmatchedMessage::Receive{edge, source}},
          .culprits = sorted({edge.rank().rank, source.value_or(edge.rank().rank)}),
          .doubt = !source    ? Doubt::wildcard
                   : is_guess ? Doubt::circumstantial
                              : Doubt::none,
          .blame = job::Blame::program,
          .spot = Spot::of(edge)};
}

std::optional<Claim> weigh_cycle(const WaitGraph& graph, const Root& root) {
  std::vector<WaitEdge> receives = edges_for(Dependency::message, root.edges);
  std::erase_if(receives, [](const WaitEdge& edge) { return edge.operation().is_epoch(); });
  if (const std::optional<WaitEdge> edge = miss_in_message_cycle(graph, receives))
    return Claim{Clue::kClosedCycle + Clue::kNearMiss, {*edge}};
  const bool has_wildcard = !std::ranges::all_of(receives, &WaitEdge::is_direct);
  std::optional<Claim> best;
  bool has_best_gone_on = false;
  for (const WaitEdge& edge : receives) {
    const std::optional<uint32_t> clues = clues_for(graph, edge, has_wildcard);
    const bool has_gone_on = has_peer_gone_on(graph, edge);
    if (!clues || (best && std::pair(*clues, has_gone_on) <= std::pair(best->clues, has_best_gone_on)))
      continue;
    best = Claim{*clues, {edge}};
    has_best_gone_on = has_gone_on;
  }
  return best;
}

// A near miss was meant for a later receive if it is too large for this wildcard, or if its sender has given
// its share where others have not.
bool is_for_later(const NearMiss& miss, const job::Operation& receive, const SourceCounts& counts) {
  if (receive.action == tape::Action::receive && miss.flow->at_sender->last_send_bytes > receive.bytes)
    return true;
  if (counts.size() != 2) return false;
  const auto& [most, leaders] = *counts.rbegin();
  return most == counts.begin()->first + 1 && std::ranges::binary_search(leaders, miss.flow->envelope.source);
}

// Whether a source waits for one message too many from the receiver itself. It may be what keeps it from
// sending.
bool awaits_repeat_from(const WaitGraph& graph, int32_t source, int32_t receiver) {
  return std::ranges::any_of(graph.edges_of(source), [&](const WaitEdge& edge) {
    const job::Operation& wanted = edge.operation();
    return edge.is(Dependency::message) && wanted.peer == receiver &&
           graph.world.matching.flow(source, {wanted.comm, receiver, wanted.tag}).sent != 0;
  });
}

// Of the sources that have sent the fewest such messages, the one with the best clues. In their order: it
// waits for a repeat from the receiver; it has gone on to a collective, and so will not send before the
// receiver gets there; it has sent other messages to the receiver.
std::optional<int32_t> laggard(const WaitGraph& graph, int32_t receiver, const SourceCounts& counts) {
  // Among this few equals, the first is still worth a look. The wording lists them all.
  constexpr size_t kMostEquals = 4;
  if (counts.empty() || counts.size() > 2) return std::nullopt;
  const auto& [fewest, behind] = *counts.begin();
  const bool have_others_sent = counts.size() == 2;
  if (behind.size() == 1) return behind[0];
  // All have sent their share, so the receiver expects too many.
  if (!have_others_sent && fewest != 0) return std::nullopt;
  Ranks correspondents;
  for (const Flow& flow : graph.world.matching.inbox(receiver))
    correspondents.push_back(flow.envelope.source);
  correspondents = sorted(std::move(correspondents));
  std::map<std::array<bool, 3>, Ranks> by_clues;
  for (const int32_t source : behind)
    by_clues[{awaits_repeat_from(graph, source, receiver), has_gone_on_without(graph, source, receiver),
              std::ranges::binary_search(correspondents, source)}]
        .push_back(source);
  const Ranks& best = by_clues.rbegin()->second;
  return best.size() <= (have_others_sent ? kMostEquals : 1) ? std::optional(best[0]) : std::nullopt;
}

UnmatchedMessage::Receive examine(const WaitGraph& graph, const WaitEdge& edge) {
  const AnalyzedWorld& world = graph.world;
  const job::Operation& operation = edge.operation();
  const int32_t receiver = edge.rank().rank;
  UnmatchedMessage::Receive receive{edge, operation.peer, near_misses_at(world, receiver, operation)};
  std::vector<NearMiss>& misses = receive.near_misses;
  std::ranges::copy(near_misses_elsewhere(world, receiver, operation), std::back_inserter(misses));
  if (edge.is_direct()) return receive;
  receive.counts = count_sources(world, receiver, operation, edge.need->awaited);
  std::erase_if(misses, [&](const NearMiss& miss) { return is_for_later(miss, operation, receive.counts); });
  receive.source =
      misses.empty() ? laggard(graph, receiver, receive.counts) : misses[0].flow->envelope.source;
  return receive;
}

Explanation send_without_receive(const AnalyzedWorld& world, const WaitEdge& edge) {
  const std::vector<Connection> connections = live_connections(world, edge.rank());
  const Connection& connection = *std::ranges::find_if(connections, &Connection::lacks_receive);
  return {.facts = UnmatchedMessage{UnmatchedMessage::PostedSend{edge, connection}},
          .culprits = sorted({edge.rank().rank, connection.peer->rank}),
          .doubt = Doubt::none,
          .blame = job::Blame::program,
          .spot = {&edge.rank(), connection.our_queue().oldest_post_site}};
}

}  // namespace

std::optional<Claim> UnmatchedMessage::weigh(const WaitGraph& graph, const Root& root) {
  if (root.shape == Root::Shape::absent_rank) return std::nullopt;
  if (std::optional<Claim> claim =
          root.shape != Root::Shape::long_wait ? weigh_ucp_messages(root) : std::nullopt)
    return claim;
  if (root.shape == Root::Shape::cycle) return weigh_cycle(graph, root);
  const WaitEdge& edge = root.edges[0];
  if (root.shape == Root::Shape::dead_end)
    return edge.is(Dependency::posted_receive) ? std::optional(Claim{Clue::kRecorded, {edge}}) : std::nullopt;
  // A source that is not heard from may well have sent it.
  const bool are_sources_known =
      graph.world.missing.empty() &&
      std::ranges::none_of(root.ranks, [&](int32_t rank) { return graph.world.find(rank)->is_old; });
  if (!edge.is(Dependency::message) || edge.operation().is_epoch() || !are_sources_known) return std::nullopt;
  return Claim{0, {edge}};
}

Explanation UnmatchedMessage::of_waits(const WaitGraph& graph, const Claim& claim) {
  const WaitEdge& edge = claim.edges[0];
  if (edge.is(Dependency::posted_receive)) return send_without_receive(graph.world, edge);
  if (edge.is(Dependency::ucp_message)) return ucp_message_without_send(edge);
  Receive receive = examine(graph, edge);
  const Ranks culprits = sorted({edge.rank().rank, receive.source.value_or(edge.rank().rank)});
  const std::vector<WaitEdge> cycle = graph.cycle_through(edge);
  const Doubt doubt = doubt_about(graph, cycle);
  return {.facts = UnmatchedMessage{std::move(receive)},
          .culprits = culprits,
          .doubt = doubt == Doubt::none && cycle.size() > 2 ? Doubt::longer_cycle : doubt,
          .blame = job::Blame::program,
          .spot = Spot::of(edge)};
}

}  // namespace ranktape::diagnose
