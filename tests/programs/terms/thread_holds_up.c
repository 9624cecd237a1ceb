/* A thread of rank 1 loops for ever, and that rank's main thread waits for it in the way that the argument
 * names. */
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "../scenario.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t started, finished;
static volatile int is_converged;

static __attribute__((noinline)) void* iterate(void* unused) {
  pthread_mutex_lock(&mutex);
  sem_post(&started);
  while (!is_converged) continue; /* here: cause */
  return unused;
}

static void* take_mutex(void* unused) {
  pthread_mutex_lock(&mutex);
  return unused;
}

static void wait_for_thread(const char* way) {
  pthread_t worker, second;
  pthread_create(&worker, NULL, iterate, NULL);
  sem_wait(&started);
  if (strcmp(way, "semaphore") == 0) sem_wait(&finished);
  pthread_create(&second, NULL, take_mutex, NULL);
  pthread_join(second, NULL);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const int rank = start_with_threads();
  sem_init(&started, 0, 0);
  sem_init(&finished, 0, 0);
  if (strcmp(argv[1], "openmp") == 0) {
#pragma omp parallel num_threads(3)
    if (rank == 1 && omp_get_thread_num() == 2) iterate(NULL);
  } else if (rank == 1) {
    wait_for_thread(argv[1]);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
