/* One rank grows until it is killed. A timer stands in for the OOM killer. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Has the kernel deliver a signal shortly, as if it came from outside. */
static void signal_soon(int signo) {
  struct sigevent how = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signo};
  struct itimerspec when = {.it_value = {0, 50 * 1000 * 1000}};
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &how, &timer);
  timer_settime(timer, 0, &when, NULL);
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  for (int step = 0; step < 8; step++) {
    if (rank == 1) {
      memset(malloc(16 << 20), 1, 16 << 20);
      if (step == 5) {
        signal_soon(SIGKILL);
        usleep(500 * 1000);
      }
    }
    int total;
    MPI_Allreduce(&step, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
