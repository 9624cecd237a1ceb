/* Rank 2 faults, and its handler calls MPI_Abort, as PETSc's does. The fault is the cause. */
#include <signal.h>

#include "../scenario.h"

static void give_up(int number) { MPI_Abort(MPI_COMM_WORLD, 48 + number); }

int main(void) {
  const int rank = start();
  signal(SIGSEGV, give_up);
  MPI_Barrier(MPI_COMM_WORLD);
  int cell = 0;
  int* volatile target = rank == 2 ? NULL : &cell;
  *target = 1; /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
