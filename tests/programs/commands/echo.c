/* Rank 0 answers one line of its stdin. */
#include "../handshake.h"

int main(int argc, char** argv) {
  char line[64];
  MPI_Init(&argc, &argv);
  if (world_rank() == 0 && fgets(line, sizeof line, stdin) != NULL) SAY("read %s", line);
  MPI_Finalize();
  return 0;
}
