/* A manager waits for its worker nearly all the time, by design. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  for (int task = 0, result = 0; task < 60; task++) {
    if (rank == 0) {
      MPI_Send(&task, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
      MPI_Recv(&result, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(&result, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      usleep(200000);
      MPI_Send(&result, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
  }
  MPI_Finalize();
  return 0;
}
