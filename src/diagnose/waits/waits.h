// A world with all that its threads wait for. This is what the rules look at.
#pragma once

#include <deque>

#include "diagnose/joins/joined_world.h"
#include "diagnose/waits/events.h"
#include "diagnose/waits/wait.h"

namespace ranktape::diagnose {

class AnalyzedWorld : public JoinedWorld {
 public:
  AnalyzedWorld(const job::Job& whole, const job::World& part);

  // In the order of their ranks.
  std::span<const Wait> waits() const { return waits_; }
  // Empty for a rank that does not wait, or was not recorded.
  std::span<const Wait> waits_of(int32_t rank) const;

 private:
  std::vector<Wait> waits_;
  std::vector<uint32_t> wait_starts_;  // by rank
  std::deque<job::Operation> implied_;
  EventWaits events_{*this};
};

}  // namespace ranktape::diagnose
