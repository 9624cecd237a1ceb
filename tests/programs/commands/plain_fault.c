/* A second thread waits while the first touches a bad address. With an argument, it stops for gcore instead.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_barrier_t both;

static void* wait_for_ever(void* unused) {
  pthread_barrier_wait(&both), pause(); /* here: pause */
  return unused;
}

int main(int count, char** arguments) {
  pthread_t thread;
  pthread_barrier_init(&both, NULL, 2);
  pthread_create(&thread, NULL, wait_for_ever, NULL);
  pthread_barrier_wait(&both);
  if (count > 1 && arguments[1]) printf("pid %d\n", getpid()), fflush(stdout), pause();
  *(volatile int*)16 = 1; /* here: segv */
}
