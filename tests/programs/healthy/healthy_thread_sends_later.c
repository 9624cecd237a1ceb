/* The main threads wait for each other, but another thread of rank 1 will send. It has not yet called MPI. */
#include <pthread.h>

#include "../scenario.h"

static void* send_later(void* value) {
  idle(LONG_WAIT_S);
  MPI_Send(value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  return NULL;
}

int main(void) {
  int rank = start_with_threads(), value = 0;
  pthread_t sender;
  if (rank == 1) pthread_create(&sender, NULL, send_later, &rank);
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) pthread_join(sender, NULL);
  return MPI_Finalize();
}
