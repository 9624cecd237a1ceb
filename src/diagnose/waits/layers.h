// Each layer tells, through one function, what a thread that waits in one of its calls needs.
#pragma once

#include <deque>

#include "diagnose/joins/joined_world.h"
#include "diagnose/waits/events.h"
#include "diagnose/waits/wait.h"

namespace ranktape::diagnose {

// Which ranks the start and the end of the job still wait for.
struct Stages {
  explicit Stages(const JoinedWorld& world);

  RankSet uninitialized;
  RankSet unfinalized;
  RankSet held_up;  // stopped, or unable to close an endpoint
};

struct WaitingThread {
  const JoinedWorld& world;
  const Stages& stages;
  const job::Rank& rank;
  const job::Thread& thread;
  // Holds operations that a call implies, and that are not among the rank's own.
  std::deque<job::Operation>& implied;
  EventWaits& events;
};

// Whether a rank is in no state to do its part for a peer.
inline bool is_away(const job::Rank& rank) {
  const job::State state = rank.state();
  return state == job::State::outside || state == job::State::stopped || state == job::State::finished;
}

using Needs = std::vector<Need>;

// No needs mean that the thread does not wait for other ranks at all.
Needs mpi_needs(const WaitingThread& waiter);
Needs shmem_needs(const WaitingThread& waiter);
Needs ucx_needs(const WaitingThread& waiter);
Needs verbs_needs(const WaitingThread& waiter);
Needs ofi_needs(const WaitingThread& waiter);
// One sleep can be for UCP and verbs at once.
Needs event_needs(const WaitingThread& waiter);

inline Needs needs_of(const WaitingThread& waiter) {
  if (waits_for_events(waiter.thread.call.call)) return event_needs(waiter);
  switch (tape::layer_of(waiter.thread.call.call)) {
    case tape::Layer::mpi: return mpi_needs(waiter);
    case tape::Layer::shmem: return shmem_needs(waiter);
    case tape::Layer::ucp:
    case tape::Layer::uct:
    case tape::Layer::native: return ucx_needs(waiter);
    case tape::Layer::verbs: return verbs_needs(waiter);
    case tape::Layer::ofi: return ofi_needs(waiter);
    case tape::Layer::os: break;
  }
  return {};
}

// The part of mpi_needs() for locks, flushes and post-start-complete-wait.
void add_one_sided_needs(const WaitingThread& waiter, const job::Operation& operation, Needs& needs);

}  // namespace ranktape::diagnose
