/* Each rank chooses a communicator from what it knows locally. */
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  MPI_Comm shared;
  MPI_Comm_dup(MPI_COMM_WORLD, &shared);
  MPI_Comm_set_name(shared, "shared");
  for (int field = 0; field < 4; field++) {
    int is_shared = !(field == 2 && rank == 3);
    MPI_Comm comm = is_shared ? shared : MPI_COMM_WORLD;
    double mine = rank + field, sum;
    MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, comm); /* here: cause */
  }
  MPI_Comm_free(&shared);
  MPI_Finalize();
  return 0;
}
