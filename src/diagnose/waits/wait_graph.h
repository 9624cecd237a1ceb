// The wait-for graph. Its nodes are waiting threads: each points to the ranks that it waits for, and a rank
// stands for its own waiting threads. The causes of a hang lie where the graph leads no further.
#pragma once

#include "diagnose/waits/proof.h"

namespace ranktape::diagnose {

// A place where the graph leads no further.
struct Root {
  enum class Shape : uint8_t {
    absent_rank,  // a rank that waits for nobody. The edges are the waits for it.
    dead_end,     // a thread whose wait is a cause in itself, or is for nobody known
    cycle,        // threads that wait for each other, and for nobody else. The oldest edge comes first.
    long_wait,    // no root of the graph, but the last link of a chain that ends in ranks that are busy
  };

  Shape shape = Shape::absent_rank;
  Ranks ranks;  // of a long wait, those that it is for
  std::vector<WaitEdge> edges;
  bool has_overdue_waiter = false;

  // Of an absent rank. Nothing if only ranks that have finalized are left to wait for it.
  std::optional<WaitEdge> longest_waiter() const;
};

class WaitGraph {
 public:
  // A wait of `threshold_ns` or more is overdue.
  WaitGraph(const AnalyzedWorld& analyzed, const Proof& proof, uint64_t threshold_ns);

  // The needs that best explain why a rank's threads wait.
  std::span<const WaitEdge> edges_of(int32_t rank) const;
  std::vector<Root> roots() const;
  // The ranks that wait for one of `ranks`, at any remove, and those themselves.
  Ranks behind(const Ranks& ranks) const;
  // The edges that lead from `first` back to its rank, by the shortest way.
  std::vector<WaitEdge> cycle_through(const WaitEdge& first) const;
  // The ranks that wait for each other, and for this one, through messages with named peers alone. Empty if
  // it is in no such cycle.
  const Ranks& message_cycle_of(int32_t rank) const;
  // Whether no thread of the rank has made a call within the threshold, and one of them waits.
  bool is_overdue(int32_t rank) const;

  const AnalyzedWorld& world;

 private:
  static constexpr Node kNowhere = UINT32_MAX;

  Node node_of(const Wait& wait) const;
  const Wait* wait_at(Node node) const;
  bool is_overdue(const Wait& wait) const;
  bool is_set_aside(const Wait& wait) const;
  void choose_edges(const job::Rank& rank);
  bool leads_on(const Need& need) const;
  Node head_of(const WaitEdge& edge, std::vector<Arc>& arcs);
  void connect(int32_t rank, std::vector<Arc>& arcs);
  void find_message_cycles();
  std::vector<WaitEdge> waits_for(int32_t rank) const;

  const Proof& proof_;
  uint64_t threshold_ns_;
  std::vector<WaitEdge> edges_;
  std::vector<Node> heads_;            // of each of `edges_`
  std::vector<uint32_t> edge_starts_;  // by rank
  // The nodes are the ranks, then the waits, then one for each set of ranks that is awaited.
  Graph graph_;
  Graph back_;
  std::map<std::tuple<const void*, Dependency, bool>, Node> set_nodes_;
  std::vector<WaitEdge> longest_for_set_;
  mutable std::map<const void*, bool> has_stopped_;  // by set
  std::vector<Ranks> message_cycles_;
  std::vector<uint32_t> message_cycle_of_;  // by rank
};

}  // namespace ranktape::diagnose
