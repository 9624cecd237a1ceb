/* Started as two programs of two ranks each. The last rank of each sends first to the last of the other. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int *program = NULL, found = 0, value = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
  CHECK(found && *program == rank / 2);
  MPI_Comm own;
  MPI_Comm_split(MPI_COMM_WORLD, *program, rank, &own);
  if (rank_in(own) == 1) {
    MPI_Ssend(&rank, 1, MPI_INT, neighbour(2), 1, MPI_COMM_WORLD); /* here: cause */
    MPI_Recv(&value, 1, MPI_INT, neighbour(2), 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(own);
  return MPI_Finalize();
}
