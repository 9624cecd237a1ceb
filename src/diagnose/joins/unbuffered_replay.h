// Replays the recent calls as if no standard send were buffered, and every collective waited for all members.
// MPI allows both, so a correct program gets through.
#pragma once

#include "diagnose/joins/recent_calls.h"

namespace ranktape::diagnose {

// A rank that could not go on.
struct Blocked {
  int32_t rank;
  int32_t awaited;
  const Step* step;
  const Step* send;  // that it waits for, or null

  // Whether only buffering, or a collective that does not synchronize, lets a real job get past it.
  bool relies_on_library() const;
};

struct UnbufferedReplay {
  std::vector<std::vector<Blocked>> cycles;  // the first 65,536. Each rank waits for the next
  std::vector<StepId> order;                 // in which the steps were made, if that was asked for
};

UnbufferedReplay replay_unbuffered(const RecentCalls& calls, bool keeps_order);

}  // namespace ranktape::diagnose
