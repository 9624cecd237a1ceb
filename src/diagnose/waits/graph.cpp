#include "diagnose/waits/graph.h"

#include <algorithm>
#include <numeric>

namespace ranktape::diagnose {
namespace {

constexpr Node kNoNode = UINT32_MAX;

std::vector<Node> finishing_order(const Graph& graph) {
  std::vector<Node> order;
  std::vector<bool> seen(graph.size());
  std::vector<std::pair<Node, uint32_t>> path;
  for (Node root = 0; root < graph.size(); root++) {
    if (seen[root]) continue;
    seen[root] = true;
    for (path.emplace_back(root, 0); !path.empty();) {
      auto& [node, next] = path.back();
      if (next == graph.successors(node).size()) {
        order.push_back(node);
        path.pop_back();
      } else if (const Node to = graph.successors(node)[next++]; !seen[to]) {
        seen[to] = true;
        path.emplace_back(to, 0);
      }
    }
  }
  return order;
}

}  // namespace

Graph::Graph(size_t nodes, std::span<const Arc> arcs) : starts_(nodes + 1), ends_(arcs.size()) {
  for (const auto& [from, to] : arcs) starts_[from]++;
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (auto arc = arcs.rbegin(); arc != arcs.rend(); ++arc) ends_[--starts_[arc->first]] = arc->second;
}

Graph Graph::reversed() const {
  std::vector<Arc> arcs;
  arcs.reserve(ends_.size());
  for (Node from = 0; from < size(); from++)
    for (const Node to : successors(from)) arcs.emplace_back(to, from);
  return {size(), arcs};
}

// Breadth first. The caller clears `came_from_` for the nodes that it gives.
std::vector<Node> Graph::search(std::span<const Node> starts, Node goal) const {
  came_from_.resize(size(), kNoNode);
  std::vector<Node> queue;
  const auto visit = [&](Node node, Node from) {
    if (came_from_[node] != kNoNode) return;
    came_from_[node] = from;
    queue.push_back(node);
  };
  for (const Node start : starts) visit(start, start);
  for (size_t i = 0; i < queue.size() && (goal == kNoNode || came_from_[goal] == kNoNode); i++)
    for (const Node next : successors(queue[i])) visit(next, queue[i]);
  return queue;
}

std::vector<Node> Graph::reachable(std::span<const Node> starts) const {
  std::vector<Node> visited = search(starts, kNoNode);
  for (const Node node : visited) came_from_[node] = kNoNode;
  return visited;
}

std::vector<Node> Graph::shortest_path(Node from, Node to) const {
  const std::vector<Node> visited = search({&from, 1}, to);
  std::vector<Node> path;
  if (came_from_[to] != kNoNode)
    for (path.push_back(to); path.back() != from;) path.push_back(came_from_[path.back()]);
  std::ranges::reverse(path);
  for (const Node node : visited) came_from_[node] = kNoNode;
  return path;
}

std::vector<std::vector<Node>> sink_components(const Graph& graph) {
  const Graph back = graph.reversed();
  const std::vector<Node> order = finishing_order(graph);
  std::vector<Node> root_of(graph.size(), kNoNode);
  std::vector<std::vector<Node>> sinks;
  std::vector<Node> members;
  for (auto root = order.rbegin(); root != order.rend(); ++root) {
    if (root_of[*root] != kNoNode) continue;
    root_of[*root] = *root;
    members = {*root};
    for (size_t i = 0; i < members.size(); i++) {
      for (const Node from : back.successors(members[i])) {
        if (root_of[from] != kNoNode) continue;
        root_of[from] = *root;
        members.push_back(from);
      }
    }
    const bool is_sink = std::ranges::all_of(members, [&](Node member) {
      return std::ranges::all_of(graph.successors(member), [&](Node to) { return root_of[to] == *root; });
    });
    if (is_sink) std::ranges::sort(sinks.emplace_back(members));
  }
  std::ranges::sort(sinks, {}, [](const std::vector<Node>& one) { return one[0]; });
  return sinks;
}

Node Gates::add(size_t inputs_needed) {
  needed_.push_back(static_cast<uint32_t>(inputs_needed));
  return static_cast<Node>(needed_.size() - 1);
}

std::vector<bool> Gates::settle(std::vector<Node> opened) const {
  const Graph outputs(needed_.size(), wires_);
  std::vector<uint32_t> needed = needed_;
  std::vector<bool> open(needed.size());
  for (Node gate = 0; gate < needed.size(); gate++)
    if (needed[gate] == 0) opened.push_back(gate);
  while (!opened.empty()) {
    const Node gate = opened.back();
    opened.pop_back();
    if (open[gate]) continue;
    open[gate] = true;
    for (const Node output : outputs.successors(gate))
      if (needed[output] != 0 && --needed[output] == 0) opened.push_back(output);
  }
  return open;
}

}  // namespace ranktape::diagnose
