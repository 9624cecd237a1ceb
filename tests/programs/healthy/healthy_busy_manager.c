/* The workers have asked for work, and wait while the manager, rank 2, prepares it. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int task = 0;
  if (rank == 2) {
    compute(LONG_WAIT_S);
    for (task = 1; task < size_of(MPI_COMM_WORLD); task++) {
      MPI_Status asker;
      MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &asker);
      MPI_Send(&task, 1, MPI_INT, asker.MPI_SOURCE, 2, MPI_COMM_WORLD);
    }
  } else {
    MPI_Send(NULL, 0, MPI_INT, 2, 1, MPI_COMM_WORLD);
    MPI_Recv(&task, 1, MPI_INT, 2, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
