/* Has more requests and more communicators than a tape has room for. The last of each outlives its burst, and
 * is part of the deadlock. As many requests again come and go one by one. */
#include "../scenario.h"

enum { REQUESTS = 100000, COMMS = 500 };

static MPI_Request receives[REQUESTS];
static MPI_Comm comms[COMMS];

int main(void) {
  const int peer = 1 - start();
  MPI_Request last;
  for (int i = 0; i < COMMS; i++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
  MPI_Comm comm = comms[COMMS - 1];
  for (int i = 0; i < REQUESTS; i++) MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, &receives[i]);
  MPI_Irecv(NULL, 0, MPI_INT, peer, 0, comm, &last);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < COMMS - 1; i++) MPI_Comm_free(&comms[i]);
  for (int i = 0; i < REQUESTS; i++) MPI_Send(NULL, 0, MPI_INT, peer, 0, comm);
  MPI_Waitall(REQUESTS, receives, MPI_STATUSES_IGNORE);
  for (int i = 0; i < REQUESTS; i++) {
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &receives[0]);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&receives[0], MPI_STATUS_IGNORE);
  }
  MPI_Wait(&last, MPI_STATUS_IGNORE); /* here: cause */
  return MPI_Finalize();
}
