/* Rank 0 stops rank 1, which may be anywhere on its way into a receive, and then sends to it. */
#include <signal.h>

#include "../scenario.h"

int main(void) {
  const int rank = start();
  int pid = getpid();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1)
    MPI_Sendrecv_replace(&pid, 1, MPI_INT, 0, 1, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: cause */
  if (rank == 0) {
    MPI_Recv(&pid, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    kill(pid, SIGSTOP);
    MPI_Ssend(&pid, 1, MPI_INT, 1, 2, MPI_COMM_WORLD); /* here: stuck */
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
