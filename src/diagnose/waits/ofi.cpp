// The need of a thread that reads a queue or counter of libfabric, or whose post is refused.
#include "diagnose/joins/standstill.h"
#include "diagnose/waits/layers.h"

namespace ranktape::diagnose {
namespace {

// Any of them may send it a message, or write to its memory.
std::vector<job::PeerId> fabric_peers_of(const job::RankDetails& details) {
  std::vector<job::PeerId> peers;
  for (const job::Endpoint& one : details.endpoints)
    if (one.life.layer == tape::Layer::ofi && one.life.ended == 0 && !one.queue_pair)
      peers.push_back(one.peer);
  return peers;
}

}  // namespace

Needs ofi_needs(const WaitingThread& waiter) {
  using Kind = job::TransportRequest::Kind;
  const job::Operation* call = &waiter.thread.call;
  if (!tape::is_poll(tape::role(call->call))) return {{Dependency::unknown, call}};
  Ranks targets;
  std::vector<job::PeerId> peers;
  bool transmits = false;
  bool takes_any = false;
  for (const job::TransportRequest& request : waiter.rank.transport_requests) {
    if (request.life.tid != waiter.thread.tid) continue;
    const job::Rank* peer = waiter.world.peer(request.peer);
    if (peer != nullptr && (request.kind == Kind::transfer || request.refusals != 0))
      targets.push_back(peer->rank);
    transmits = transmits || request.kind != Kind::receive;
    takes_any = takes_any || request.peer == 0;
    peers.push_back(request.peer);
  }
  if (!targets.empty()) return {{Dependency::target, call, RankSet::of(std::move(targets))}};
  // A thread that only listens, and a server that knows no peer, are idle and not hung.
  if (!transmits && is_helper_thread(waiter.rank, waiter.thread)) return {};
  if (!transmits && (takes_any || peers.empty())) peers = fabric_peers_of(waiter.world.details(waiter.rank));
  if (peers.empty()) return {};
  Ranks away;
  for (const job::PeerId id : peers)
    if (const job::Rank* peer = waiter.world.peer(id); peer != nullptr && is_away(*peer))
      away.push_back(peer->rank);
  return {{Dependency::unknown, call, RankSet::of(std::move(away))}};
}

}  // namespace ranktape::diagnose
