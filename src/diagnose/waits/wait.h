// What a waiting thread needs, and from whom.
#pragma once

#include "diagnose/joins/collectives.h"

namespace ranktape::diagnose {

struct AwaitedMessage;
struct MissedEvent;

enum class Dependency : uint8_t {
  message,    // a receive or probe that no send matches
  receiver,   // a send that no receive matches
  members,    // a collective that some have not entered
  agreement,  // a collective on which the members differ
  lock,
  target,          // a one-sided operation that its target has to answer
  posted_receive,  // a send of a queue pair whose peer has no receive for it
  memory,          // a variable that another rank is to write
  ucp_message,     // a receive, probe or handler of the program's own worker that no send matches
  event,           // of UCP or verbs, which has been missed
  partitions,      // of its own send, which the rank has not marked as ready
  progress,        // matched, and under way
  unknown,
};

struct Need {
  Dependency dependency = Dependency::unknown;
  const job::Operation* operation = nullptr;
  RankSet awaited;

  // For the proof: it cannot complete unless all of these ranks act, or with `any_releaser`, one of them.
  // Empty where that is not sure.
  RankSet releasers;
  bool any_releaser = false;
  bool may_be_done = false;  // among several requests, it may have completed unnoticed

  const Mismatch* mismatch = nullptr;
  const AwaitedMessage* awaited_message = nullptr;
  const MissedEvent* missed_event = nullptr;

  bool is_for_message() const {
    return dependency == Dependency::message || dependency == Dependency::receiver;
  }
  bool is_unexplained() const {
    return dependency == Dependency::progress || dependency == Dependency::unknown;
  }
};

struct Wait {
  const job::Rank* rank = nullptr;
  const job::Thread* thread = nullptr;
  bool ends_with_any = false;  // one need that is met ends it
  bool is_indirect = false;    // a callback or a tool runs under its call, and may be what takes the time
  std::vector<Need> needs;

  // A sleep is recorded as a poll, but does not look like one to the user.
  bool polls() const {
    return thread->activity == job::Activity::polling && !tape::has_trait(thread->call.call, tape::kSleeps);
  }
  // A finalized rank sends nothing more, so it counts as blocked in MPI_Finalize. But nobody keeps it
  // waiting.
  bool is_over() const { return rank->phase == tape::Phase::finalized; }
};

// An edge of the wait-for graph: from a thread, to the ranks that one of its needs awaits.
struct WaitEdge {
  const Wait* wait = nullptr;
  const Need* need = nullptr;

  const job::Rank& rank() const { return *wait->rank; }
  const job::Operation& operation() const { return *need->operation; }
  uint64_t waited_ns() const { return wait->thread->quiet_ns; }
  bool is(Dependency dependency) const { return need->dependency == dependency; }
  // A send or receive that names its peer.
  bool is_direct() const { return need->is_for_message() && operation().peer >= 0; }
};

// `edges` is not empty.
inline const WaitEdge& longest(std::span<const WaitEdge> edges) {
  return *std::ranges::max_element(edges, {}, &WaitEdge::waited_ns);
}

inline std::vector<WaitEdge> edges_for(Dependency dependency, std::span<const WaitEdge> edges) {
  std::vector<WaitEdge> kept;
  for (const WaitEdge& edge : edges)
    if (edge.is(dependency)) kept.push_back(edge);
  return kept;
}

}  // namespace ranktape::diagnose
