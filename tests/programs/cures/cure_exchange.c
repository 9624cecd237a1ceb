/* A correct program, for hosts and settings that are not: all ranks exchange large blocks. */
#include "../handshake.h"

enum { BLOCK = 1 << 20, ROUNDS = 3 };

int main(void) {
  MPI_Init(NULL, NULL);
  char* out = calloc((size_t)world_size(), BLOCK);
  char* in = calloc((size_t)world_size(), BLOCK);
  for (int round = 0; round < ROUNDS; round++)
    MPI_Alltoall(out, BLOCK, MPI_BYTE, in, BLOCK, MPI_BYTE, MPI_COMM_WORLD);
  free(out);
  free(in);
  return MPI_Finalize();
}
