/* Rank 1 calls into data, or with an argument overwrites its return address. */
#include "../scenario.h"

static char table[64];

static void fill(int count) {
  volatile char letters[16];
  for (int i = 0; i < count; i++) letters[i] = 'A';
} /* here: return */

int main(int count, char** arguments) {
  (void)arguments;
  const int rank = start();
  if (rank == 1 && count > 1) fill(32 * count);
  if (rank == 1) ((void (*)(void))table)(); /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
