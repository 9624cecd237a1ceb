/* A token goes round, and on a late lap rank 2 passes it on with the wrong tag. All then wait in a cycle. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int token = 0;
  for (int lap = 0; lap < 9; lap++) {
    if (rank != 0)
      MPI_Recv(&token, 1, MPI_INT, neighbour(-1), 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
    const int tag = rank == 2 && lap == 6 ? 6 : 5;
    MPI_Send(&token, 1, MPI_INT, neighbour(1), tag, MPI_COMM_WORLD); /* here: cause */
    if (rank == 0) MPI_Recv(&token, 1, MPI_INT, neighbour(-1), 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
