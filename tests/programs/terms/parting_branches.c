/* The ranks enter the same collectives from different lines, which is legal. The fault comes later. */
#include <string.h>

#include "../scenario.h"

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const int rank = start();
  const int size = size_of(MPI_COMM_WORLD);
  int mine = 1, theirs = 0;
  if (rank == 0) {
    MPI_Bcast(&mine, 1, MPI_INT, 0, MPI_COMM_WORLD);
  } else {
    MPI_Bcast(&theirs, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  for (int step = 0; step < 4; step++) {
    if (rank == step % size) {
      MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    } else {
      MPI_Allreduce(MPI_IN_PLACE, &theirs, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
  }
  if (rank == 2 && strcmp(argv[1], "barrier") == 0) MPI_Barrier(MPI_COMM_WORLD); /* here: barrier */
  if (rank < 2 && strcmp(argv[1], "receives") == 0)
    MPI_Recv(&theirs, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: receives */
  MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
