/* Rank 3 is late for a broadcast that the others have long left. They wait for it in MPI_Finalize. */
#include "../scenario.h"

int main(void) {
  int value = start();
  if (value == 3) idle(LONG_WAIT_S);
  MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
