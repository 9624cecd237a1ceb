#include "diagnose/joins/links.h"

namespace ranktape::diagnose {
namespace {

const job::Worker* worker_with(const job::Rank& rank, job::PeerId id) {
  const auto found = std::ranges::find(rank.workers, id, &job::Worker::id);
  return found != rank.workers.end() ? &*found : nullptr;
}

// Which domain of libfabric an address belongs to is among a rank's details, so it is the least idle one.
const job::Worker* worker_serving(const job::Rank& target, const job::TransportRequest& request,
                                  job::PeerId id) {
  return request.life.layer == tape::Layer::ofi ? busiest_domain(target) : worker_with(target, id);
}

const job::QueuePair& queue_of(const job::Endpoint* endpoint) {
  static const job::QueuePair none;
  return endpoint != nullptr && endpoint->queue_pair ? *endpoint->queue_pair : none;
}

}  // namespace

const job::Worker* busiest_domain(const job::Rank& rank) {
  const job::Worker* busiest = nullptr;
  for (const job::Worker& one : rank.workers)
    if (one.life.layer == tape::Layer::ofi &&
        (busiest == nullptr ||
         std::pair(one.life.ended != 0, one.idle_ns) < std::pair(busiest->life.ended != 0, busiest->idle_ns)))
      busiest = &one;
  return busiest;
}

std::vector<ServedRequest> served_requests(const JoinedWorld& world, const job::Rank& origin, int32_t tid,
                                           bool reads_details) {
  std::vector<ServedRequest> served;
  const auto add = [&](const job::TransportRequest& request, const job::Endpoint* endpoint,
                       job::PeerId peer) {
    if (const job::Rank* target = world.peer(peer); target != nullptr && target != &origin)
      served.push_back({&request, endpoint, target, worker_serving(*target, request, peer)});
  };
  for (const job::TransportRequest& request : origin.transport_requests) {
    if (request.life.tid != tid || request.kind == job::TransportRequest::Kind::receive) continue;
    const size_t before = served.size();
    if (reads_details)
      for (const job::Endpoint& endpoint : world.details(origin).endpoints)
        if (request.waits_on(endpoint)) add(request, &endpoint, endpoint.peer);
    if (served.size() == before) add(request, nullptr, request.peer);
  }
  return served;
}

Ranks unanswered_closes(const JoinedWorld& world, const job::Rank& rank) {
  Ranks targets;
  for (const job::TransportRequest& request : rank.transport_requests) {
    const job::Rank* target =
        request.life.call == tape::Call::MPI_Finalize ? world.peer(request.peer) : nullptr;
    const job::Worker* worker =
        target != nullptr && target != &rank ? worker_with(*target, request.peer) : nullptr;
    if (worker != nullptr && worker->is_neglected()) targets.push_back(target->rank);
  }
  return targets;
}

const job::QueuePair& Connection::our_queue() const { return queue_of(ours); }
const job::QueuePair& Connection::their_queue() const { return queue_of(theirs); }

bool Connection::lacks_receive() const {
  return theirs != nullptr && our_queue().unanswered != 0 && our_queue().is_reliable &&
         !their_queue().shares_receives &&
         static_cast<int32_t>(our_queue().sends - their_queue().receives) > 0;
}

Connection connection_of(const JoinedWorld& world, const job::Rank& rank, const job::Endpoint* endpoint,
                         job::PeerId peer) {
  Connection connection{&rank, endpoint, world.peer(peer)};
  if (connection.peer != nullptr) {
    for (const job::Endpoint& one : world.details(*connection.peer).endpoints)
      if (queue_of(&one).id == peer &&
          (connection.theirs == nullptr || one.life.created > connection.theirs->life.created))
        connection.theirs = &one;
    return connection;
  }
  // A queue pair that was never connected has no address. Its number has to do, if no other has it.
  const uint32_t number = connection.our_queue().peer_number;
  if (number == 0 || world.ranks.size() > world.detail_allowance()) return connection;
  std::vector<Connection> candidates;
  for (const job::Rank& other : world.ranks)
    for (const job::Endpoint& one : world.details(other).endpoints)
      if (queue_of(&one).id == 0 && queue_of(&one).number == number)
        candidates.push_back({&rank, endpoint, &other, &one});
  return candidates.size() == 1 ? candidates[0] : connection;
}

std::vector<Connection> live_connections(const JoinedWorld& world, const job::Rank& rank) {
  std::vector<Connection> all;
  for (const job::Endpoint& one : world.details(rank).endpoints) {
    const tape::QueueState state = queue_of(&one).state;
    if (one.life.layer == tape::Layer::verbs && one.life.ended == 0 && one.peer != 0 &&
        state != tape::QueueState::send_error && state != tape::QueueState::error)
      all.push_back(connection_of(world, rank, &one, one.peer));
  }
  return all;
}

}  // namespace ranktape::diagnose
