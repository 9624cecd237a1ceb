/* The error handler ends the job, and some libraries then crash on their way out. */
#include "../scenario.h"

int main(int count, char** arguments) {
  (void)arguments;
  const int rank = start();
  MPI_Comm comm = count > 1 ? named_copy(MPI_COMM_WORLD, "copy") : MPI_COMM_WORLD;
  if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 99, 7, comm); /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
