// Which ranks nothing can ever release. This is kept apart from whose fault that is.
#pragma once

#include "diagnose/waits/graph.h"
#include "diagnose/waits/waits.h"

namespace ranktape::diagnose {

// For how long every rank of a proof must have been seen unchanged.
inline constexpr uint64_t kProofTime = 2 * kSecond;

class Proof {
 public:
  // A rank that has ended early is taken to be running, unless `counts_ended` is set: it is a finding of its
  // own, and no hang.
  explicit Proof(const AnalyzedWorld& world, bool counts_ended = false);

  // As things stand. It is proven once they have stood for kProofTime.
  bool is_stuck(int32_t rank) const { return !open_[static_cast<Node>(rank)]; }
  bool is_stuck(const Need& need) const;
  bool is_proven(int32_t rank) const { return !open_later_[static_cast<Node>(rank)]; }

 private:
  Node gate_of(const Need& need);
  Node gate_of(const Wait& wait);

  Gates gates_;  // the first are the ranks
  Node always_open_ = 0;
  std::map<std::pair<const void*, bool>, Node> sets_;
  std::vector<bool> open_;
  std::vector<bool> open_later_;
};

// Threads each of which waits for a mutex or the end of the next. Empty if there are none.
std::vector<const job::Thread*> thread_cycle(const job::Rank& rank);

}  // namespace ranktape::diagnose
