/* A correct program, for settings that are not. */
#include "../scenario.h"

int main(void) {
  static double sums[1 << 14];
  MPI_Init(NULL, NULL);                                                            /* here: start */
  MPI_Allreduce(MPI_IN_PLACE, sums, 1 << 14, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* here: cause */
  return MPI_Finalize();
}
