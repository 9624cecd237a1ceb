// The graph algorithms behind a diagnosis of waits. Each takes linear time, and none recurses, because a ring
// of ranks is as deep as the job is large.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ranktape::diagnose {

using Node = uint32_t;
using Arc = std::pair<Node, Node>;

class Graph {
 public:
  Graph() = default;
  Graph(size_t nodes, std::span<const Arc> arcs);

  size_t size() const { return starts_.size() - 1; }
  // In the order in which their arcs were given.
  std::span<const Node> successors(Node node) const {
    return std::span(ends_).subspan(starts_[node], starts_[node + 1] - starts_[node]);
  }
  Graph reversed() const;

  // The nodes that can be reached from `starts`, which are among them. These two cost only as much as they
  // visit.
  std::vector<Node> reachable(std::span<const Node> starts) const;
  // With both its ends. Empty if there is none.
  std::vector<Node> shortest_path(Node from, Node to) const;

 private:
  std::vector<Node> search(std::span<const Node> starts, Node goal) const;

  std::vector<uint32_t> starts_{0};
  std::vector<Node> ends_;
  mutable std::vector<Node> came_from_;  // all kNoNode between searches
};

// The strongly connected components that no arc leaves, each ascending.
std::vector<std::vector<Node>> sink_components(const Graph& graph);

// A gate opens once enough of its inputs are open. One that stays shut is waiting on a cycle.
class Gates {
 public:
  Node add(size_t inputs_needed);
  void connect(Node input, Node gate) { wires_.emplace_back(input, gate); }

  // Which gates open, if `opened` and those that need no input do.
  std::vector<bool> settle(std::vector<Node> opened) const;

 private:
  std::vector<uint32_t> needed_;
  std::vector<Arc> wires_;
};

}  // namespace ranktape::diagnose
