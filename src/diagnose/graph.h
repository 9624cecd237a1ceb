// The two graph algorithms behind a diagnosis of waits. Both take linear time.
#pragma once

#include <cstddef>
#include <vector>

namespace ranktape::diagnose {

using Node = size_t;
using Edges = std::vector<std::vector<Node>>;

// A gate opens once enough of its inputs are open. One that stays shut is waiting on a cycle.
class Gates {
 public:
  Node add(size_t inputs_needed);
  void connect(Node input, Node gate) { outputs_[input].push_back(gate); }

  // Which gates open, if `opened` and those that need no input do.
  std::vector<bool> settle(std::vector<Node> opened) const;

 private:
  std::vector<size_t> needed_;
  Edges outputs_;
};

// The strongly connected components that no edge leaves.
std::vector<std::vector<Node>> sink_components(const Edges& edges);

// The nodes that can be reached from `starts`, which are among them.
std::vector<bool> reachable(const Edges& edges, std::vector<Node> starts);

Edges reversed(const Edges& edges);

// A shortest path from `from` to `to` with both its ends, or nothing.
std::vector<Node> shortest_path(const Edges& edges, Node from, Node to);

}  // namespace ranktape::diagnose
