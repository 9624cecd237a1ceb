// Threads that wait for events: they sleep on workers or completion channels, spin on a worker, or destroy an
// object whose events are not all acknowledged.
#pragma once

#include <deque>

#include "diagnose/joins/standstill.h"
#include "diagnose/joins/wakeups.h"

namespace ranktape::diagnose {

// What all such waits of a world share, and the facts that their needs point to.
struct EventWaits {
  explicit EventWaits(const JoinedWorld& world)
      : standstill(world), messages(world), allowance(world.detail_allowance()) {}

  Standstill standstill;
  UcpMessages messages;
  size_t allowance;  // how many more ranks may be looked at
  const job::Rank* last_rank = nullptr;
  std::deque<MissedEvent> missed;
  std::deque<AwaitedMessage> awaited;
};

inline bool waits_for_events(tape::Call call) {
  if (tape::layer_of(call) == tape::Layer::ofi) return false;
  return tape::has_trait(call, tape::kSleeps) || tape::has_trait(call, tape::kAwaitsAcknowledgement) ||
         call == tape::Call::ucp_worker_progress;
}

}  // namespace ranktape::diagnose
