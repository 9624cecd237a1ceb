/* Ring exchange of particles; the sender drops empty messages. */
#include <mpi.h>

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  int side[2] = {(rank + size - 1) % size, (rank + 1) % size};
  for (int step = 0; step < 6; step++) {
    double out[2][16] = {{0}}, in[2][16];
    MPI_Request pending[4];
    int n = 0, total;
    for (int s = 0; s < 2; s++)
      MPI_Irecv(in[s], 16, MPI_DOUBLE, side[s], 20 + s, MPI_COMM_WORLD, &pending[n++]);
    for (int s = 0; s < 2; s++) {
      int leaving = (rank == 2 && step == 3 && s == 1) ? 0 : 4;
      if (leaving == 0) continue;
      MPI_Isend(out[s], leaving, MPI_DOUBLE, side[s], 21 - s, MPI_COMM_WORLD, &pending[n++]);
    }
    MPI_Status status[4];
    MPI_Waitall(n, pending, status);                                /* here: stuck */
    MPI_Allreduce(&n, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* here: reduce */
  }
  MPI_Finalize();
  return 0;
}
