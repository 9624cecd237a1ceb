/* Of four ranks in a team, two gather and two enter a barrier. Rank 0 is not in the team. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  int all[4];
  MPI_Comm team;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 0, rank, &team);
  if (rank > 2)
    MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, team); /* here: cause */
  else if (rank > 0)
    MPI_Barrier(team); /* here: stuck */
  return MPI_Finalize();
}
