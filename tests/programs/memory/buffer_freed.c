/* Rank 2 frees a large buffer while it is pending: that of a send, or with an argument, that of a receive. */
#include "../scenario.h"

enum { BYTES = 48 << 20 };

int main(int count, char** arguments) {
  const int rank = start(), receives = count > 1 && arguments[1];
  char* buffer = calloc(BYTES, 1);
  MPI_Request request = MPI_REQUEST_NULL;
  for (int i = 0; i < 4; i++) MPI_Alltoall(MPI_IN_PLACE, 1, MPI_CHAR, buffer, 1, MPI_CHAR, MPI_COMM_WORLD);
  if (rank == 2) {
    if (receives) MPI_Irecv(buffer, BYTES, MPI_CHAR, 0, 4, MPI_COMM_WORLD, &request);  /* here: receive */
    if (!receives) MPI_Isend(buffer, BYTES, MPI_CHAR, 0, 4, MPI_COMM_WORLD, &request); /* here: cause */
    free(buffer);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0 && receives) MPI_Send(buffer, BYTES, MPI_CHAR, 2, 4, MPI_COMM_WORLD);
  if (rank == 0 && !receives) MPI_Recv(buffer, BYTES, MPI_CHAR, 2, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
