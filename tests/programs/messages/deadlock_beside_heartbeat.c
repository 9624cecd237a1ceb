/* Both ranks receive first, while a thread of each keeps exchanging heartbeats. */
#include <pthread.h>

#include "../scenario.h"

static void* beat(void* comm) {
  for (int pulse = 0;; usleep(50000))
    MPI_Sendrecv_replace(&pulse, 1, MPI_INT, neighbour(1), 9, neighbour(-1), 9, *(MPI_Comm*)comm,
                         MPI_STATUS_IGNORE);
  return NULL;
}

int main(void) {
  start_with_threads();
  MPI_Comm pulses = named_copy(MPI_COMM_WORLD, "pulses");
  pthread_t thread;
  pthread_create(&thread, NULL, beat, &pulses);
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, neighbour(1), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: cause */
  MPI_Send(&value, 1, MPI_INT, neighbour(1), 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
