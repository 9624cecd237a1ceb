/* Two threads of rank 1 take two mutexes in opposite orders. The other ranks wait for it in a barrier. */
#include <pthread.h>

#include "../scenario.h"

static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_hold_one;

static void* take_both(void* first) {
  pthread_mutex_lock(first);
  pthread_barrier_wait(&both_hold_one);
  pthread_mutex_lock(&mutexes[first == &mutexes[0]]); /* here: cause */
  return NULL;
}

int main(void) {
  if (start_with_threads() == 1) {
    pthread_t other;
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&other, NULL, take_both, &mutexes[1]);
    take_both(&mutexes[0]);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
