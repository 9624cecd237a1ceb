/* Rank 0 reads from rank 1's window while rank 1 sleeps outside MPI. The read
 * is emulated with active messages, so it needs rank 1 to make progress.
 * Argument: seconds that rank 1 sleeps (default 60). */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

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
  MPI_Win_create(cells, 64 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  if (rank == 0) { /* one access that succeeds, so the endpoint is wired up */
    MPI_Get(&value, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
    MPI_Win_flush(1, win);
  }
  MPI_Allreduce(&rank, &seen, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);

  if (rank == 1) {
    kill(origin, SIGUSR2);
    sleep(argc > 1 ? atoi(argv[1]) : 60); /* here: cause */
  } else if (rank == 0) {
    sigwait(&go, &sig);
    MPI_Get(&value, 1, MPI_LONG, 1, 1, 1, MPI_LONG, win);
    MPI_Win_flush(1, win); /* here: stuck */
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
