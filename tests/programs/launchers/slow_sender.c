/* The other ranks wait for rank 0 for longer than a proof takes. */
#include "../scenario.h"

int main(void) {
  int value = 0;
  if (start() == 0 && size_of(MPI_COMM_WORLD) > 1) idle(LONG_WAIT_S);
  MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
