#include "diagnose/graph.h"

#include <algorithm>
#include <cstdint>

namespace ranktape::diagnose {
namespace {

constexpr Node kNone = SIZE_MAX;

// Without recursion, because a ring of ranks is as deep as the job is large.
std::vector<Node> finishing_order(const Edges& edges) {
  std::vector<Node> order;
  std::vector<bool> seen(edges.size());
  std::vector<std::pair<Node, size_t>> path;
  for (Node root = 0; root < edges.size(); root++) {
    if (seen[root]) continue;
    seen[root] = true;
    for (path.emplace_back(root, 0); !path.empty();) {
      auto& [node, next] = path.back();
      if (next == edges[node].size()) {
        order.push_back(node);
        path.pop_back();
      } else if (const Node to = edges[node][next++]; !seen[to]) {
        seen[to] = true;
        path.emplace_back(to, 0);
      }
    }
  }
  return order;
}

}  // namespace

Node Gates::add(size_t inputs_needed) {
  needed_.push_back(inputs_needed);
  outputs_.emplace_back();
  return needed_.size() - 1;
}

std::vector<bool> Gates::settle(std::vector<Node> opened) const {
  std::vector<size_t> needed = needed_;
  std::vector<bool> open(needed.size());
  for (Node gate = 0; gate < needed.size(); gate++)
    if (needed[gate] == 0) opened.push_back(gate);
  while (!opened.empty()) {
    const Node gate = opened.back();
    opened.pop_back();
    if (open[gate]) continue;
    open[gate] = true;
    for (const Node output : outputs_[gate])
      if (needed[output] != 0 && --needed[output] == 0) opened.push_back(output);
  }
  return open;
}

Edges reversed(const Edges& edges) {
  Edges back(edges.size());
  for (Node from = 0; from < edges.size(); from++)
    for (const Node to : edges[from]) back[to].push_back(from);
  return back;
}

std::vector<std::vector<Node>> sink_components(const Edges& edges) {
  const Edges back = reversed(edges);
  const std::vector<Node> order = finishing_order(edges);
  std::vector<Node> root_of(edges.size(), kNone);
  std::vector<std::vector<Node>> sinks;
  for (auto root = order.rbegin(); root != order.rend(); ++root) {
    if (root_of[*root] != kNone) continue;
    root_of[*root] = *root;
    std::vector<Node> members{*root};
    for (size_t i = 0; i < members.size(); i++) {
      for (const Node from : back[members[i]]) {
        if (root_of[from] != kNone) continue;
        root_of[from] = *root;
        members.push_back(from);
      }
    }
    const bool is_sink = std::all_of(members.begin(), members.end(), [&](Node member) {
      return std::all_of(edges[member].begin(), edges[member].end(),
                         [&](Node to) { return root_of[to] == *root; });
    });
    std::sort(members.begin(), members.end());
    if (is_sink) sinks.push_back(std::move(members));
  }
  std::sort(sinks.begin(), sinks.end());
  return sinks;
}

std::vector<bool> reachable(const Edges& edges, std::vector<Node> starts) {
  std::vector<bool> seen(edges.size());
  while (!starts.empty()) {
    const Node node = starts.back();
    starts.pop_back();
    if (!seen[node]) starts.insert(starts.end(), edges[node].begin(), edges[node].end());
    seen[node] = true;
  }
  return seen;
}

std::vector<Node> shortest_path(const Edges& edges, Node from, Node to) {
  std::vector<Node> before(edges.size(), kNone);
  std::vector<Node> queue{from};
  before[from] = from;
  for (size_t i = 0; i < queue.size() && before[to] == kNone; i++) {
    for (const Node next : edges[queue[i]]) {
      if (before[next] != kNone) continue;
      before[next] = queue[i];
      queue.push_back(next);
    }
  }
  if (before[to] == kNone) return {};
  std::vector<Node> path{to};
  while (path.back() != from) path.push_back(before[path.back()]);
  std::reverse(path.begin(), path.end());
  return path;
}

}  // namespace ranktape::diagnose
