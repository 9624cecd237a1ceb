/* Part of reduction_under_a_receive.c, built as a library. */
#include "../scenario.h"

void reduce_and_send_late(void* in, void* in_out, int* count, MPI_Datatype* type) {
  (void)in, (void)in_out, (void)count, (void)type;
  MPI_Request request;
  idle(LONG_WAIT_S);
  MPI_Isend(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  MPI_Request_free(&request);
}
