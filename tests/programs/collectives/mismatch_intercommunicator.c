/* World rank 3, which is rank 1 of the odd side, skips a reduction between the two sides. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_Comm bridge = even_to_odd("coupler");
  int total = 0;
  if (rank != 3) MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, bridge); /* here: stuck */
  return MPI_Finalize();                                                    /* here: cause */
}
