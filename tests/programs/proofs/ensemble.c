/* Runs under ensemble_tool.c. The second pair of ranks is slow, or with an argument deadlocks. */
#include "../scenario.h"

extern __attribute__((weak)) int member;

int main(int count, char** arguments) {
  (void)arguments;
  const int rank = start();
  int value = 0;
  if (rank == 1 || (member == 1 && count > 1)) {
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: cause */
  } else {
    idle(member * LONG_WAIT_S);
    MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
