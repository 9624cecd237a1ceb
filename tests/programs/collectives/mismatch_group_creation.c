/* Rank 2 is in the group from which the others make a communicator, and does not know it. */
#include "../scenario.h"

int main(void) {
  const int rank = start(), members[] = {1, 2, 3};
  MPI_Comm team;
  if (rank % 2 == 1) MPI_Comm_create_group(MPI_COMM_WORLD, group_of(3, members), 5, &team); /* here: stuck */
  return MPI_Finalize();                                                                    /* here: cause */
}
