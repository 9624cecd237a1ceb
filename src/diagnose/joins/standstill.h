// Who could still do something, without waiting for the job. Where nobody could, a sleeper is not merely
// waiting for a slow peer.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

class Standstill {
 public:
  explicit Standstill(const JoinedWorld& world) : world_(world) {}

  // Whether every thread of the job waits for another part of it, or has ended.
  bool is_total() const;

 private:
  bool may_act(const job::Rank& rank) const;
  bool may_act(const job::Rank& rank, const job::Thread& thread) const;

  const JoinedWorld& world_;
  mutable std::optional<bool> is_total_;
};

// A thread beside a first one that does not wait for it may well sleep for the whole run.
bool is_helper_thread(const job::Rank& rank, const job::Thread& thread);

}  // namespace ranktape::diagnose
