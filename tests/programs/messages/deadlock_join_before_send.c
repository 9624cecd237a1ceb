/* Each of two ranks joins its receiving thread before it sends. */
#include <pthread.h>

#include "../scenario.h"

static void* receive(void* value) {
  MPI_Recv(value, 1, MPI_INT, neighbour(1), 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
  return NULL;
}

int main(void) {
  const int rank = start_with_threads();
  int value = 0;
  pthread_t receiver;
  pthread_create(&receiver, NULL, receive, &value);
  pthread_join(receiver, NULL); /* here: cause */
  MPI_Send(&rank, 1, MPI_INT, neighbour(1), 5, MPI_COMM_WORLD);
  return MPI_Finalize();
}
