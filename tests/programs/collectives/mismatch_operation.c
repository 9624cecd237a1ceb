/* One rank, given as the argument, enters a barrier where the others reduce. */
#include "../scenario.h"

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const int rank = start();
  double residual = 1;
  for (int step = 0; step < 5; step++) {
    if (step == 3 && rank == atoi(argv[1]))
      MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
    else
      MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
