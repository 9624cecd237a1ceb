// Queue pairs of verbs, and the endpoints of the in-tree transport, which fail in the same ways.
#pragma once

#include "diagnose/blame.h"
#include "diagnose/phrases.h"

namespace ranktape::diagnose {

// An endpoint and, where that was recorded, the one at its other end.
struct Pair {
  const job::Rank* rank = nullptr;
  const tape::Endpoint* endpoint = nullptr;
  const job::Rank* peer = nullptr;
  const tape::Endpoint* theirs = nullptr;
};

// queues.cpp
Pair pair_of(const Scene& scene, const job::Rank& rank, const tape::Endpoint* endpoint, uint64_t peer_uuid);
// "QP 0x11 of rank 0 -> QP 0x12 of rank 1 (rc/mlx5_0)"
std::string pair_text(const Pair& pair);
// Of a thread that awaits a completion. Nothing if its rank has no connection.
std::optional<Need> need_of_completion(const Scene& scene, const job::Rank& rank, const tape::Thread& thread);
Finding send_without_receive(const Scene& scene, const Reason& waiter);

// completions.cpp
struct Breakdown {
  Finding finding;
  uint64_t time;
  bool is_own;  // the program saw it, and no library can have got over it
};
// The first bad completion, or else a registration that failed for good.
std::optional<Breakdown> first_breakdown(const Scene& scene);

}  // namespace ranktape::diagnose
