/* On rank 2, an iteration never converges. */
#include "../scenario.h"

static double relax(volatile double error, double damping) {
  while (error > 1e-9) error *= damping; /* here: cause */
  return error;
}

int main(void) {
  const int rank = start();
  MPI_Barrier(MPI_COMM_WORLD);
  double error = relax(1, rank == 2 ? 1 : 0.5);
  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return MPI_Finalize();
}
