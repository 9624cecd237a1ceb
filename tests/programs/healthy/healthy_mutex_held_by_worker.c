/* Rank 1 waits, untimed, for a mutex whose holder waits, untimed, for a child process that will end. */
#include <pthread.h>
#include <semaphore.h>

#include "../scenario.h"

static pthread_mutex_t results = PTHREAD_MUTEX_INITIALIZER;
static sem_t working;

static void* run_tool(void* unused) {
  char command[32];
  snprintf(command, sizeof command, "sleep %d", LONG_WAIT_S);
  pthread_mutex_lock(&results);
  sem_post(&working);
  CHECK(system(command) == 0);
  pthread_mutex_unlock(&results);
  return unused;
}

int main(void) {
  if (start_with_threads() == 1) {
    pthread_t worker;
    sem_init(&working, 0, 0);
    pthread_create(&worker, NULL, run_tool, NULL);
    sem_wait(&working);
    pthread_mutex_lock(&results);
    pthread_mutex_unlock(&results);
    pthread_join(worker, NULL);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
