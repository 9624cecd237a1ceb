/* Rank 3 sends with tag 71 what rank 1 awaits with tag 17. Earlier messages between them did match. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int value = 0;
  for (int step = 0; step < 4; step++) {
    if (rank == 3) MPI_Send(&step, 1, MPI_INT, 1, step < 3 ? 17 : 71, MPI_COMM_WORLD);     /* here: cause */
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 3, 17, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
  }
  return MPI_Finalize();
}
