/* A scratch array on the stack is sized by the local share of the mesh. */
#include <mpi.h>
#include <stddef.h>

static double smooth(size_t cells) {
  double scratch[cells];                                   /* here: cause */
  for (size_t i = 0; i < cells; i++) scratch[i] = 0.5 * i; /* here: touch */
  return scratch[cells / 2];
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  for (int step = 0; step < 4; step++) {
    size_t cells = (rank == 1 && step == 2) ? 1500000 : 1000;
    double mine = smooth(cells), total;
    MPI_Allreduce(&mine, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
