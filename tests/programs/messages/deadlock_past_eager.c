/* Two ranks swap ever larger blocks; both send first. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  static char out[1 << 20], in[1 << 20];
  int peer = 1 - rank;
  for (int bytes = 16; bytes <= (int)sizeof out; bytes *= 4) {
    MPI_Send(out, bytes, MPI_BYTE, peer, 5, MPI_COMM_WORLD); /* here: cause */
    MPI_Recv(in, bytes, MPI_BYTE, peer, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) {
      printf("swapped %d bytes\n", bytes);
      fflush(stdout);
    }
  }
  MPI_Finalize();
  return 0;
}
