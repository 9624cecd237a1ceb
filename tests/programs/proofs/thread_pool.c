/* Part of thread_born_in_reduction.c, built as a library whose name begins like those of MPI. */
#include <pthread.h>

static void (*task)(void);

static void* run_task(void* unused) {
  task();
  return unused;
}

pthread_t start_in_pool(void (*function)(void)) {
  pthread_t thread;
  task = function;
  pthread_create(&thread, NULL, run_task, NULL);
  return thread;
}
