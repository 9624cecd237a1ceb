/* flaky N: counts its runs in the file "runs", and rank 0 aborts in the Nth. */
#include "../handshake.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (world_rank() == 0) {
    const int runs = open("runs", O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (write(runs, "x", 1) != 1 || lseek(runs, 0, SEEK_CUR) == strtol(argv[1], NULL, 10)) abort();
  }
  MPI_Finalize();
  return 0;
}
