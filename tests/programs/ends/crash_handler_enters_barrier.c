/* Rank 1 faults, and its handler tries to meet the other ranks for a checkpoint. It looks like a mismatch. */
#include <signal.h>

#include "../scenario.h"

static MPI_Comm rescue;

static void checkpoint(int number) {
  MPI_Barrier(rescue);
  _exit(128 + number);
}

int main(void) {
  const int rank = start();
  rescue = named_copy(MPI_COMM_WORLD, "rescue");
  signal(SIGSEGV, checkpoint);
  int cell = 0;
  int* volatile target = rank == 1 ? NULL : &cell;
  *target = 1; /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
