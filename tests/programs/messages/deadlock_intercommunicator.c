/* World ranks 2 and 3 both send first. To each, the other is remote rank 1. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Comm bridge = even_to_odd("coupler");
  int value = 0;
  if (rank >= 2) {
    MPI_Ssend(&rank, 1, MPI_INT, 1, 7, bridge); /* here: cause */
    MPI_Recv(&value, 1, MPI_INT, 1, 7, bridge, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
