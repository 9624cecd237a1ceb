/* A thread of rank 2 holds a mutex while it waits for an answer. The question is sent under the same mutex.
 */
#include <pthread.h>
#include <semaphore.h>

#include "../scenario.h"

static pthread_mutex_t mailbox = PTHREAD_MUTEX_INITIALIZER;
static sem_t listening;

static void* await_answer(void* answer) {
  pthread_mutex_lock(&mailbox);
  sem_post(&listening);
  MPI_Recv(answer, 1, MPI_INT, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: cause */
  pthread_mutex_unlock(&mailbox);
  return NULL;
}

int main(void) {
  const int rank = start_with_threads();
  int value = 0;
  if (rank == 2) {
    pthread_t listener;
    sem_init(&listening, 0, 0);
    pthread_create(&listener, NULL, await_answer, &value);
    sem_wait(&listening);
    pthread_mutex_lock(&mailbox); /* here: stuck */
    MPI_Send(&rank, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    pthread_mutex_unlock(&mailbox);
    pthread_join(listener, NULL);
  } else if (rank == 1) {
    MPI_Recv(&value, 1, MPI_INT, 2, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_INT, 2, 2, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
