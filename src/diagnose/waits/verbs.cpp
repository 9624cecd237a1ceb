// The need of a thread that awaits a completion of verbs.
#include "diagnose/joins/links.h"
#include "diagnose/waits/layers.h"

namespace ranktape::diagnose {

Needs verbs_needs(const WaitingThread& waiter) {
  const std::vector<Connection> connections = live_connections(waiter.world, waiter.rank);
  // A server that nobody has connected to is idle, and not hung.
  if (connections.empty()) return {};
  Ranks unready;
  Ranks away;
  for (const Connection& connection : connections) {
    if (connection.peer == nullptr) continue;
    if (connection.lacks_receive()) unready.push_back(connection.peer->rank);
    if (is_away(*connection.peer)) away.push_back(connection.peer->rank);
  }
  const job::Operation* call = &waiter.thread.call;
  if (!unready.empty()) return {{Dependency::posted_receive, call, RankSet::of(std::move(unready))}};
  return {{Dependency::unknown, call, RankSet::of(std::move(away))}};
}

}  // namespace ranktape::diagnose
