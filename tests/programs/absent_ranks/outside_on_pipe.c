/* Rank 0 reads an input deck from a pipe and broadcasts its length. */
#include <mpi.h>
#include <unistd.h>

static int read_deck(void) {
  char text[64];
  int ends[2], length = 0;
  if (pipe(ends) != 0 || write(ends[1], "steps 10\n", 9) != 9) return -1;
  /* The write end stays open, so end of file never comes. */
  for (;;) {
    ssize_t got = read(ends[0], text, sizeof text); /* here: cause */
    if (got <= 0) return length;
    length += got;
  }
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  int length = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) length = read_deck();
  MPI_Bcast(&length, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
