#include "diagnose/waits/wait_graph.h"

namespace ranktape::diagnose {
namespace {

// Lower is the better explanation.
int weakness(const Need& need, bool is_stuck) {
  if (need.dependency == Dependency::unknown) return 5;
  if (need.dependency == Dependency::progress) return need.awaited.empty() ? 5 : 4;
  return (is_stuck ? 0 : 2) + (need.may_be_done ? 1 : 0);
}

bool needs_an_answer(const Need& need) {
  return need.dependency == Dependency::target || need.dependency == Dependency::posted_receive;
}

// A thread may sit in a receive for the whole run, to hear of requests or of the end, while others do the
// work.
bool may_be_listener(const Wait& wait) {
  const auto receives = [](const Need& need) { return need.dependency == Dependency::message; };
  const auto is_wildcard = [](const Need& need) { return need.operation->peer == tape::kAnyPeer; };
  const job::Thread* first = wait.rank->thread(wait.rank->pid);
  const bool is_helper =
      wait.thread != first && (first == nullptr || (first->awaited_thread == 0 && !first->is_parked));
  return std::ranges::all_of(wait.needs, receives) &&
         (is_helper || std::ranges::any_of(wait.needs, is_wildcard));
}

}  // namespace

std::optional<WaitEdge> Root::longest_waiter() const {
  std::optional<WaitEdge> best;
  for (const WaitEdge& edge : edges)
    if (!edge.wait->is_over() && (!best || edge.waited_ns() > best->waited_ns())) best = edge;
  return best;
}

WaitGraph::WaitGraph(const AnalyzedWorld& analyzed, const Proof& proof, uint64_t threshold_ns)
    : world(analyzed), proof_(proof), threshold_ns_(threshold_ns) {
  for (const job::Rank& rank : world.ranks) {
    edge_starts_.resize(static_cast<size_t>(rank.rank) + 1, static_cast<uint32_t>(edges_.size()));
    choose_edges(rank);
  }
  edge_starts_.resize(static_cast<size_t>(world.size) + 1, static_cast<uint32_t>(edges_.size()));
  heads_.resize(edges_.size(), kNowhere);
  std::vector<Arc> arcs;
  for (const job::Rank& rank : world.ranks) connect(rank.rank, arcs);
  graph_ = Graph(static_cast<size_t>(world.size) + world.waits().size() + longest_for_set_.size(), arcs);
  back_ = graph_.reversed();
  find_message_cycles();
}

Node WaitGraph::node_of(const Wait& wait) const {
  return static_cast<Node>(world.size + (&wait - world.waits().data()));
}

const Wait* WaitGraph::wait_at(Node node) const {
  const size_t index = node - static_cast<size_t>(world.size);
  return index < world.waits().size() ? &world.waits()[index] : nullptr;
}

bool WaitGraph::is_overdue(const Wait& wait) const {
  const bool is_starting = wait.rank->phase == tape::Phase::initializing;
  return !wait.is_over() &&
         wait.thread->quiet_ns >= std::max(threshold_ns_, is_starting ? job::kLeastStart : 0);
}

bool WaitGraph::is_overdue(int32_t rank) const {
  const std::span<const Wait> waits = world.waits_of(rank);
  return !waits.empty() && is_overdue(waits[0]) && waits[0].rank->quiet_ns() >= threshold_ns_;
}

// In a rank that has other threads at work, listeners are no sign of a hang, and the short waits of a
// heartbeat must not hide the long one beside them.
bool WaitGraph::is_set_aside(const Wait& wait) const {
  const job::Rank& rank = *wait.rank;
  if (rank.quiet_ns() >= threshold_ns_ || proof_.is_stuck(rank.rank)) return false;
  if (wait.thread->quiet_ns > rank.quiet_ns() && may_be_listener(wait)) return true;
  return wait.thread->quiet_ns < threshold_ns_ / 2 &&
         std::ranges::any_of(world.waits_of(rank.rank),
                             [&](const Wait& other) { return is_overdue(other) && !may_be_listener(other); });
}

// A mismatch and an unanswered flush are causes in themselves, whatever the ranks concerned wait for. Only a
// target that is stopped is the deeper cause.
bool WaitGraph::leads_on(const Need& need) const {
  if (!needs_an_answer(need)) return need.dependency != Dependency::agreement;
  const auto has_stopped = [&] {
    return std::ranges::any_of(need.awaited, [&](int32_t number) {
      return world.find(number) != nullptr && world.find(number)->is_stopped();
    });
  };
  if (need.awaited.identity() == nullptr) return has_stopped();
  const auto [known, is_new] = has_stopped_.try_emplace(need.awaited.identity());
  if (is_new) known->second = has_stopped();
  return known->second;
}

void WaitGraph::choose_edges(const job::Rank& rank) {
  const auto start = static_cast<ptrdiff_t>(edges_.size());
  const auto weakness_of = [&](const Need& need) {
    return weakness(need, proof_.is_stuck(rank.rank) && proof_.is_stuck(need));
  };
  for (const Wait& wait : world.waits_of(rank.rank)) {
    if (is_set_aside(wait)) continue;
    const int least = weakness_of(*std::ranges::min_element(wait.needs, {}, weakness_of));
    for (const Need& need : wait.needs)
      if (weakness_of(need) == least) edges_.push_back({&wait, &need});
  }
  const auto cause = std::find_if(edges_.begin() + start, edges_.end(),
                                  [&](const WaitEdge& one) { return !leads_on(*one.need); });
  if (cause == edges_.end()) return;
  edges_[static_cast<size_t>(start)] = *cause;
  edges_.resize(static_cast<size_t>(start) + 1);
}

Node WaitGraph::head_of(const WaitEdge& edge, std::vector<Arc>& arcs) {
  const Need& need = *edge.need;
  if (need.awaited.empty() || !leads_on(need)) return kNowhere;
  // Ranks that still run are no reason for a wait that is stuck without them.
  const bool only_stuck = proof_.is_stuck(edge.rank().rank);
  const auto counts = [&](int32_t number) {
    const job::Rank* member = world.find(number);
    return world.is_rank(number) && (!only_stuck || proof_.is_stuck(number)) &&
           (!needs_an_answer(need) || (member != nullptr && member->is_stopped()));
  };
  if (need.awaited.size() == 1)
    return counts(need.awaited.front()) ? static_cast<Node>(need.awaited.front()) : kNowhere;

  const size_t first_set = static_cast<size_t>(world.size) + world.waits().size();
  const auto [known, is_new] =
      set_nodes_.try_emplace({need.awaited.identity(), need.dependency, only_stuck}, kNowhere);
  if (is_new && std::ranges::any_of(need.awaited, counts)) {
    known->second = static_cast<Node>(first_set + longest_for_set_.size());
    longest_for_set_.push_back(edge);
    for (const int32_t number : need.awaited)
      if (counts(number)) arcs.emplace_back(known->second, static_cast<Node>(number));
  }
  if (known->second == kNowhere) return kNowhere;
  const auto merit = [](const WaitEdge& one) { return std::pair(!one.wait->is_over(), one.waited_ns()); };
  if (WaitEdge& best = longest_for_set_[known->second - first_set]; merit(edge) > merit(best)) best = edge;
  return known->second;
}

// A rank stands for those of its threads that lead somewhere, or for all if none does.
void WaitGraph::connect(int32_t rank, std::vector<Arc>& arcs) {
  const size_t first = edge_starts_[static_cast<size_t>(rank)];
  const size_t last = edge_starts_[static_cast<size_t>(rank) + 1];
  bool leads_somewhere = false;
  for (size_t i = first; i < last; i++) {
    heads_[i] = head_of(edges_[i], arcs);
    if (heads_[i] == kNowhere) continue;
    arcs.emplace_back(node_of(*edges_[i].wait), heads_[i]);
    leads_somewhere = true;
  }
  const Wait* previous = nullptr;
  for (size_t i = first; i < last; i++)
    if ((heads_[i] != kNowhere || !leads_somewhere) &&
        std::exchange(previous, edges_[i].wait) != edges_[i].wait)
      arcs.emplace_back(static_cast<Node>(rank), node_of(*edges_[i].wait));
}

void WaitGraph::find_message_cycles() {
  std::vector<bool> names_peer(static_cast<size_t>(world.size));
  for (const WaitEdge& edge : edges_)
    if (edge.is_direct()) names_peer[static_cast<Node>(edge.rank().rank)] = true;
  std::vector<Arc> arcs;
  for (size_t i = 0; i < edges_.size(); i++)
    if (edges_[i].is_direct() && heads_[i] != kNowhere && names_peer[heads_[i]])
      arcs.emplace_back(static_cast<Node>(edges_[i].rank().rank), heads_[i]);
  message_cycles_.emplace_back();
  message_cycle_of_.resize(names_peer.size());
  if (arcs.empty()) return;
  const Graph messages(names_peer.size(), arcs);
  for (const std::vector<Node>& component : sink_components(messages)) {
    if (messages.successors(component[0]).empty()) continue;
    for (const Node node : component) message_cycle_of_[node] = static_cast<uint32_t>(message_cycles_.size());
    message_cycles_.emplace_back(component.begin(), component.end());
  }
}

const Ranks& WaitGraph::message_cycle_of(int32_t rank) const {
  return message_cycles_[message_cycle_of_[static_cast<size_t>(rank)]];
}

std::span<const WaitEdge> WaitGraph::edges_of(int32_t rank) const {
  const auto number = static_cast<size_t>(rank);
  return std::span(edges_).subspan(edge_starts_[number], edge_starts_[number + 1] - edge_starts_[number]);
}

// Of all who wait for one and the same set, only the longest wait is given.
std::vector<WaitEdge> WaitGraph::waits_for(int32_t rank) const {
  std::vector<WaitEdge> found;
  for (const Node from : back_.successors(static_cast<Node>(rank))) {
    const Wait* wait = wait_at(from);
    if (wait == nullptr) {
      found.push_back(longest_for_set_[from - static_cast<size_t>(world.size) - world.waits().size()]);
      continue;
    }
    const std::span<const WaitEdge> edges = edges_of(wait->rank->rank);
    found.push_back(*std::ranges::find_if(edges, [&](const WaitEdge& edge) {
      return edge.wait == wait &&
             heads_[static_cast<size_t>(&edge - edges_.data())] == static_cast<Node>(rank);
    }));
  }
  return found;
}

std::vector<Root> WaitGraph::roots() const {
  std::vector<Node> overdue;
  for (const WaitEdge& edge : edges_)
    if (is_overdue(*edge.wait)) overdue.push_back(node_of(*edge.wait));
  std::vector<bool> is_awaited_long(graph_.size());
  for (const Node node : graph_.reachable(overdue)) is_awaited_long[node] = true;

  std::vector<Root> all;
  for (const std::vector<Node>& sink : sink_components(graph_)) {
    Root root{.shape = sink.size() > 1 ? Root::Shape::cycle : Root::Shape::dead_end,
              .has_overdue_waiter = is_awaited_long[sink[0]]};
    if (const auto rank = static_cast<int32_t>(sink[0]); sink.size() == 1 && world.is_rank(rank))
      root = {Root::Shape::absent_rank, {rank}, waits_for(rank), root.has_overdue_waiter};
    for (const Node node : sink) {
      const Wait* wait = wait_at(node);
      if (wait == nullptr) continue;
      for (const WaitEdge& edge : edges_of(wait->rank->rank))
        if (edge.wait == wait) root.edges.push_back(edge);
      if (root.ranks.empty() || root.ranks.back() != wait->rank->rank) root.ranks.push_back(wait->rank->rank);
    }
    // A wait that was set aside is a sink without edges.
    if (root.shape == Root::Shape::dead_end && root.edges.empty()) continue;
    const auto since = [](const WaitEdge& edge) { return edge.operation().since; };
    if (root.shape == Root::Shape::cycle && !std::ranges::is_sorted(root.edges, {}, since))
      std::ranges::stable_sort(root.edges, {}, since);
    all.push_back(std::move(root));
  }
  return all;
}

Ranks WaitGraph::behind(const Ranks& ranks) const {
  const std::vector<Node> starts(ranks.begin(), ranks.end());
  Ranks all;
  for (const Node node : back_.reachable(starts))
    if (node < static_cast<Node>(world.size)) all.push_back(static_cast<int32_t>(node));
  return sorted(std::move(all));
}

std::vector<WaitEdge> WaitGraph::cycle_through(const WaitEdge& first) const {
  const auto head_for = [&](const WaitEdge& edge) {
    return heads_[static_cast<size_t>(&edge - edges_.data())];
  };
  std::vector<WaitEdge> cycle{first};
  const Node start = head_for(*std::ranges::find(edges_of(first.rank().rank), first.need, &WaitEdge::need));
  if (start == kNowhere) return cycle;
  const std::vector<Node> path = graph_.shortest_path(start, static_cast<Node>(first.rank().rank));
  for (size_t i = 0; i < path.size(); i++)
    if (const Wait* wait = wait_at(path[i]))
      cycle.push_back(*std::ranges::find_if(edges_of(wait->rank->rank), [&](const WaitEdge& edge) {
        return edge.wait == wait && head_for(edge) == path[i + 1];
      }));
  return cycle;
}

}  // namespace ranktape::diagnose
