/* Every send mode, probe and way to complete a request, round a ring. All use tag 0, as the tour's end does.
 */
#include "tour.h"

static int rank, left, right, got;

static MPI_Request expect(void) {
  MPI_Request request;
  got = -1;
  MPI_Irecv(&got, 1, MPI_INT, left, 0, MPI_COMM_WORLD, &request);
  MPI_Barrier(MPI_COMM_WORLD); /* a ready send needs its receive to be posted */
  return request;
}

static void send_modes(void) {
  int (*const blocking[])(const void*, int, MPI_Datatype, int, int, MPI_Comm) = {MPI_Send, MPI_Ssend,
                                                                                 MPI_Bsend, MPI_Rsend};
  int (*const deferred[])(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*) = {
      MPI_Isend,     MPI_Issend,     MPI_Ibsend,     MPI_Irsend,
      MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
  static char buffer[16 * (MPI_BSEND_OVERHEAD + sizeof(int))];
  MPI_Buffer_attach(buffer, sizeof buffer);
  for (int mode = 0; mode < 4; mode++) {
    MPI_Request request = expect();
    blocking[mode](&rank, 1, MPI_INT, right, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(got == left);
  }
  for (int mode = 0; mode < 8; mode++) {
    const int persistent = mode >= 4;
    MPI_Request requests[2] = {expect()};
    MPI_Status statuses[2];
    deferred[mode](&rank, 1, MPI_INT, right, 0, MPI_COMM_WORLD, &requests[1]);
    if (persistent) MPI_Start(&requests[1]);
    MPI_Waitall(2, requests, statuses);
    if (persistent) MPI_Request_free(&requests[1]);
    CHECK(got == left && statuses[0].MPI_SOURCE == left);
  }
  void* detached = NULL;
  int bytes = 0;
  MPI_Buffer_detach(&detached, &bytes);
}

static void probes(void) {
  MPI_Message message;
  MPI_Request request;
  MPI_Status status;
  MPI_Request sends[5];
  for (int i = 0; i < 5; i++) MPI_Isend(&rank, 1, MPI_INT, right, 0, MPI_COMM_WORLD, sends + i);
  MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  MPI_Recv(&got, 1, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int found = 0; !found;) MPI_Iprobe(left, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Mprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
  for (int found = 0; !found;)
    MPI_Improbe(left, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(&got, 1, MPI_INT, &message, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0; i < 5; i++) MPI_Wait(sends + i, MPI_STATUS_IGNORE);
  CHECK(got == left);
}

static void exchanges(void) {
  MPI_Sendrecv(&rank, 1, MPI_INT, right, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Sendrecv_replace(&got, 1, MPI_INT, left, 0, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(got == rank);
  MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(&got, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, MPI_COMM_WORLD,
                       MPI_STATUS_IGNORE);
}

/* One attempt to complete two requests. Returns whether none is active any more. */
static int complete(int way, MPI_Request* requests) {
  int done = 0, index = 0, indices[2];
  MPI_Status statuses[2];
  switch (way) {
    case 0: MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE); break;
    case 1: MPI_Waitsome(2, requests, &index, indices, statuses); break;
    case 2: MPI_Testsome(2, requests, &index, indices, statuses); break;
    case 3: MPI_Testany(2, requests, &index, &done, MPI_STATUS_IGNORE); return done && index == MPI_UNDEFINED;
    case 4: MPI_Testall(2, requests, &done, statuses); return done;
    default:
      MPI_Request_get_status(requests[0], &done, MPI_STATUS_IGNORE);
      for (int i = 0; i < 2 && done; i++) MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
      return done;
  }
  return index == MPI_UNDEFINED;
}

static void completions(void) {
  MPI_Request persistent[2];
  MPI_Recv_init(&got, 1, MPI_INT, left, 0, MPI_COMM_WORLD, &persistent[0]);
  MPI_Send_init(&rank, 1, MPI_INT, right, 0, MPI_COMM_WORLD, &persistent[1]);
  for (int way = 0; way < 6; way++) {
    MPI_Request once[2] = {expect()};
    MPI_Isend(&rank, 1, MPI_INT, right, 0, MPI_COMM_WORLD, &once[1]);
    while (!complete(way, once)) continue;
    MPI_Startall(2, persistent);
    while (!complete(way, persistent)) continue;
    CHECK(got == left);
  }
  for (int i = 0; i < 2; i++) MPI_Request_free(&persistent[i]);
}

static void abandoned_requests(void) {
  MPI_Request request = expect();
  MPI_Status status;
  int cancelled = 0;
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &cancelled);
  CHECK(cancelled);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Isend(&rank, 1, MPI_INT, right, 0, MPI_COMM_WORLD, &request);
  MPI_Request_free(&request);
  MPI_Recv(&got, 1, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  rank = rank_in(MPI_COMM_WORLD);
  left = neighbour(-1);
  right = neighbour(1);
  send_modes();
  probes();
  MPI_Barrier(MPI_COMM_WORLD);
  exchanges();
  completions();
  abandoned_requests();
  return end_tour(argc);
}
