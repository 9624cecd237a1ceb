/* Each rank tests convergence on its own residual, so rank 2 leaves the loop early and finalizes. */
#include "../scenario.h"

int main(void) {
  double residual = start() == 2 ? 0.1 : 1, worst = 0;
  while (residual > 0.01) {
    residual /= 2;
    MPI_Allreduce(&residual, &worst, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD); /* here: stuck */
  }
  return MPI_Finalize(); /* here: cause */
}
