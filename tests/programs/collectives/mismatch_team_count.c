/* A team leader broadcasts a parameter list that only it has extended. */
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  MPI_Comm team;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 1, rank, &team);
  if (team != MPI_COMM_NULL) {
    double params[64] = {0};
    int count = rank == 1 ? 48 : 40;
    MPI_Bcast(params, count, MPI_DOUBLE, 0, team); /* here: cause */
    MPI_Comm_free(&team);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
