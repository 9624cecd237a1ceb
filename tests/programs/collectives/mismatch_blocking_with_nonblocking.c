/* A blocking collective never matches a nonblocking one. Rank 3 alone uses the blocking form. */
#include "../scenario.h"

int main(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (start() == 3)
    MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
  else
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
