/* Rank 2 needs an answer from rank 1 or rank 3, and both wait for its question. Rank 0 has no part in it. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int values[2] = {0}, index = 0;
  if (rank == 2) {
    MPI_Request answers[2];
    for (int i = 0; i < 2; i++) MPI_Irecv(&values[i], 1, MPI_INT, 1 + 2 * i, 1, MPI_COMM_WORLD, &answers[i]);
    MPI_Waitany(2, answers, &index, MPI_STATUS_IGNORE); /* here: cause */
  } else if (rank > 0) {
    MPI_Recv(values, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
    MPI_Send(values, 1, MPI_INT, 2, 1, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
