/* Has a thread and a signal handler, which sanitizers keep track of. With an argument it then crashes. */
#include <pthread.h>
#include <signal.h>

#include "../scenario.h"

#ifdef OWN_DEFAULTS
const char* __asan_default_options(void) { return "detect_leaks=0"; }
#endif

static volatile sig_atomic_t was_signalled;

static void note_signal(int number) { was_signalled = number; }

static void* do_nothing(void* unused) { return unused; }

int main(int count, char** arguments) {
  pthread_t thread;
  start();
  pthread_create(&thread, NULL, do_nothing, arguments);
  pthread_join(thread, NULL);
  signal(SIGUSR1, note_signal);
  raise(SIGUSR1);
  MPI_Barrier(MPI_COMM_WORLD);
  if (count > 1) *(volatile int*)16 = 1; /* here: crash */
  printf("%s\n", was_signalled ? "signalled" : "not signalled");
  return MPI_Finalize();
}
