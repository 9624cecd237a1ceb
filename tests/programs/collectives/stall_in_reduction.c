/* Both ranks enter the same reduction with the same arguments, and its operation never returns. */
#include "../scenario.h"

static void never_done(void* in, void* in_out, int* count, MPI_Datatype* type) {
  (void)in, (void)in_out, (void)count, (void)type;
  for (;;) pause(); /* here: cause */
}

int main(void) {
  int value = start();
  MPI_Op operation;
  MPI_Op_create(never_done, 1, &operation);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, operation, MPI_COMM_WORLD); /* here: stuck */
  return MPI_Finalize();
}
