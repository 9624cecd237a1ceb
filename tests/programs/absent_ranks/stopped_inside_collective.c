/* Rank 2 is stopped inside a reduction, at the same call and line as the ranks that wait for it. */
#include <signal.h>

#include "../scenario.h"

/* Runs inside MPI_Allreduce. */
static void stop_rank_two(void* in, void* in_out, int* count, MPI_Datatype* type) {
  (void)in, (void)in_out, (void)count, (void)type;
  if (rank_in(MPI_COMM_WORLD) == 2) raise(SIGSTOP);
}

int main(void) {
  int value = start();
  MPI_Op operation;
  MPI_Op_create(stop_rank_two, 1, &operation);
  for (;;) MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, operation, MPI_COMM_WORLD); /* here: cause */
}
