/* Two threads of rank 0 get through collectives of one communicator at once, and the ranks hang only in later
 * ones. */
#include <pthread.h>
#include <unistd.h>

#include "../scenario.h"

static void* meet(void* own) {
  MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
  MPI_Barrier(*(MPI_Comm*)own);
  return own;
}

int main(void) {
  int level = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm own[2];
  for (int i = 0; i < 2; i++) MPI_Comm_dup(MPI_COMM_WORLD, &own[i]);
  if (rank_in(MPI_COMM_WORLD) == 0) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, meet, &own[i]);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  } else {
    for (int i = 0; i < 2; i++) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sleep(1); /* nothing tells when both threads are inside the barrier */
    for (int i = 0; i < 3; i++) MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
