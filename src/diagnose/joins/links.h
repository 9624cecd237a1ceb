// The two ends of a connection below MPI: an endpoint and the worker that serves it, or two queue pairs.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

// What a flush or transfer waits on. Each part is null where it is not known.
struct ServedRequest {
  const job::TransportRequest* request = nullptr;
  const job::Endpoint* endpoint = nullptr;
  const job::Rank* target = nullptr;
  const job::Worker* worker = nullptr;  // of the target
};

// One for each target of the open requests of a thread. Without `reads_details`, endpoints are not looked up,
// so a flush of a whole worker gives none.
std::vector<ServedRequest> served_requests(const JoinedWorld& world, const job::Rank& origin, int32_t tid,
                                           bool reads_details);

// Of libfabric: the one whose queues were read last, or null if the rank has none.
const job::Worker* busiest_domain(const job::Rank& rank);

// The ranks to which `rank` is closing an endpoint in MPI_Finalize, and whose worker has stopped answering.
Ranks unanswered_closes(const JoinedWorld& world, const job::Rank& rank);

// A queue pair of verbs, or an endpoint of the in-tree transport, which fails in the same ways.
struct Connection {
  const job::Rank* rank = nullptr;
  const job::Endpoint* ours = nullptr;  // these three are null where they were not recorded
  const job::Rank* peer = nullptr;
  const job::Endpoint* theirs = nullptr;

  // That of an end that is not known is empty.
  const job::QueuePair& our_queue() const;
  const job::QueuePair& their_queue() const;
  // Whether it has sent more than the peer has posted receives for, and waits for that.
  bool lacks_receive() const;
};

Connection connection_of(const JoinedWorld& world, const job::Rank& rank, const job::Endpoint* endpoint,
                         job::PeerId peer);
// The queue pairs of verbs that are connected and in order.
std::vector<Connection> live_connections(const JoinedWorld& world, const job::Rank& rank);

}  // namespace ranktape::diagnose
