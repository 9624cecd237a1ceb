// Joins two groups. call->comm is the rank's own group, and call->peer the world rank of a leader.

#include "tricky.h"

static void meet_at_port(const Call* call) {
  char port[MPI_MAX_PORT_NAME] = "";
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == call->peer) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, call->peer, MPI_COMM_WORLD);
  (is(call, "Accept") ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, comms[call->comm],
                                                            &comms[call->created]);
  if (rank == call->peer) MPI_Close_port(port);
}

int try_intercommunicator(const Call* call) {
  if (is(call, "Bridge")) {
    MPI_Intercomm_create(comms[call->comm], 0, MPI_COMM_WORLD, call->peer, call->tag, &comms[call->created]);
  } else if (is(call, "Accept") || is(call, "Connect")) {
    meet_at_port(call);
  } else if (is(call, "Merge")) {
    MPI_Intercomm_merge(comms[call->comm], has(call, "high"), &comms[call->created]);
  } else if (is(call, "Disconnect")) {
    MPI_Comm_disconnect(&comms[call->comm]);
  } else {
    return 0;
  }
  return 1;
}
