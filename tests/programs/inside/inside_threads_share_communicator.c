/* Two threads of rank 0 enter collectives of one communicator, and rank 1 joins only one of them. */
#include <pthread.h>

#include "../scenario.h"

static void* meet(void* unused) {
  MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
  return unused;
}

int main(void) {
  int level = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
  pthread_t threads[2];
  if (rank_in(MPI_COMM_WORLD) == 0) {
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, meet, NULL);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  } else {
    MPI_Bcast(&level, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
