/* The root of a reduction spends a long time in the user's operation. The others wait in the next collective.
 */
#include "../scenario.h"

static void slow_sum(void* in, void* in_out, int* count, MPI_Datatype* type) {
  static int calls;
  (void)type;
  if (calls++ == 0 && rank_in(MPI_COMM_WORLD) == 0) compute(LONG_WAIT_S);
  for (int i = 0; i < *count; i++) ((int*)in_out)[i] += ((int*)in)[i];
}

int main(void) {
  const int rank = start();
  int total = 0;
  MPI_Op operation;
  MPI_Op_create(slow_sum, 1, &operation);
  MPI_Reduce(&rank, &total, 1, MPI_INT, operation, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Op_free(&operation);
  return MPI_Finalize();
}
