/* Rank 3 is killed in a receive. The launcher then kills the others, of which rank 0 is outside MPI. */
#include <signal.h>

#include "../scenario.h"

int main(void) {
  const int rank = start();
  int pid = getpid();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 3)
    MPI_Sendrecv_replace(&pid, 1, MPI_INT, 0, 1, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: cause */
  if (rank == 0) {
    MPI_Recv(&pid, 1, MPI_INT, 3, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    kill(pid, SIGKILL);
    for (;;) pause();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
