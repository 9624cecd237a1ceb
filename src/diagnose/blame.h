// The wait-for graph. Its sinks are where the causes of a hang lie.
#pragma once

#include "diagnose/proof.h"

namespace ranktape::diagnose {

// One reason for which a rank waits.
struct Reason {
  const Wait* wait;
  const Need* need;

  const job::Rank& rank() const { return *wait->rank; }
  const tape::Operation& operation() const { return need->operation; }
};

class Blame {
 public:
  Blame(const Scene& scene, const Proof& proof);

  // The needs that best explain why a rank waits.
  const std::vector<Reason>& reasons(int32_t rank) const { return reasons_[static_cast<Node>(rank)]; }

  // Groups of ranks that wait for each other and nobody else, and single ranks that wait for nobody.
  std::vector<std::vector<int32_t>> sinks() const;

  // The ranks that wait for one of `ranks`, at any remove, and those themselves.
  std::vector<int32_t> behind(std::span<const int32_t> ranks) const;

  // The reasons that lead from `first` back to its rank, by the shortest way.
  std::vector<Reason> cycle_through(const Reason& first) const;

 private:
  std::vector<int32_t> ranks_among(std::span<const Node> nodes) const;

  std::vector<std::vector<Reason>> reasons_;
  Edges edges_;  // the ranks, then a node for each set of them
  Edges back_;
  std::map<const Need*, Node> set_of_;
};

}  // namespace ranktape::diagnose
