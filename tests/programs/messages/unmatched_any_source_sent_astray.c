/* Rank 2 sends its token to rank 3 instead of rank 0. Rank 1's array is for the receive after that. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int values[8] = {0};
  if (rank == 2) MPI_Send(values, 1, MPI_INT, 3, 80, MPI_COMM_WORLD);
  if (rank == 1) MPI_Send(values, 8, MPI_INT, 0, 81, MPI_COMM_WORLD);
  if (rank == 0) {
    MPI_Recv(values, 1, MPI_INT, MPI_ANY_SOURCE, 80, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
    MPI_Recv(values, 8, MPI_INT, 1, 81, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
