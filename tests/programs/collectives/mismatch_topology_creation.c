/* The rank that does not fit into a 2 by 2 grid leaves out the call that makes the grid. */
#include "../scenario.h"

int main(void) {
  const int extents[] = {2, 2}, periodic[] = {0, 0};
  MPI_Comm grid;
  if (start() < 4) MPI_Cart_create(MPI_COMM_WORLD, 2, extents, periodic, 0, &grid); /* here: stuck */
  return MPI_Finalize();                                                            /* here: cause */
}
