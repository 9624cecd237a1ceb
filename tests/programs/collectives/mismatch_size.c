/* Rank 3 reduces doubles where the others reduce as many floats. It is a peer that gets the error. */
#include "../scenario.h"

int main(void) {
  static double field[100];
  const int rank = start();
  MPI_Datatype type = rank == 3 ? MPI_DOUBLE : MPI_FLOAT;
  MPI_Allreduce(MPI_IN_PLACE, field, 100, type, MPI_SUM, MPI_COMM_WORLD); /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
