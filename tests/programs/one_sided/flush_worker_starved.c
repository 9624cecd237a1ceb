/* Rank 1 waits in MPI_Barrier and polls UCX all the time, but never the worker
 * that serves the window. The defect is injected: this program stands in front
 * of ucp_worker_progress and drops the calls for that worker. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void* message_worker; /* the first one polled: that of pml/ucx */
static int starve;

unsigned ucp_worker_progress(void* worker) {
  static unsigned (*next)(void*);
  if (!next) next = (unsigned (*)(void*))dlsym(RTLD_NEXT, "ucp_worker_progress");
  if (!message_worker) message_worker = worker;
  if (starve && worker != message_worker) return 0;
  return next(worker);
}

int main(int argc, char** argv) {
  int rank, seen, origin = getpid(), sig;
  long *cells = calloc(64, sizeof *cells), value;
  MPI_Win win;
  sigset_t go;
  sigemptyset(&go);
  sigaddset(&go, SIGUSR2);
  sigprocmask(SIG_BLOCK, &go, NULL);

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Bcast(&origin, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_create(cells, 64 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  if (rank == 0) { /* one access that succeeds, so the endpoint is wired up */
    MPI_Get(&value, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
    MPI_Win_flush(1, win);
  }
  MPI_Allreduce(&rank, &seen, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);

  if (rank == 1) {
    starve = 1;
    kill(origin, SIGUSR2);
  } else if (rank == 0) {
    sigwait(&go, &sig);
    MPI_Get(&value, 1, MPI_LONG, 1, 1, 1, MPI_LONG, win);
    MPI_Win_flush(1, win); /* here: stuck */
  }
  MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
