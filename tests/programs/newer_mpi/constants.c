/* A hang whose report shows what differs between ABIs: wildcards, the null process and sizes. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  double values[6] = {0};
  MPI_Datatype triple;
  MPI_Type_contiguous(3, MPI_DOUBLE, &triple);
  MPI_Type_commit(&triple);
  MPI_Comm copy = named_copy(MPI_COMM_WORLD, "copy");
  MPI_Request requests[2];
  MPI_Sendrecv(values, 1, MPI_SHORT, 1 - rank, 4, &values[1], 1, MPI_SHORT, MPI_ANY_SOURCE, MPI_ANY_TAG, copy,
               MPI_STATUS_IGNORE);
  MPI_Irecv(values, 1, MPI_INT, MPI_PROC_NULL, 0, copy, &requests[0]);
  MPI_Irecv(values, 2, triple, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, &requests[1]);
  MPI_Recv(values, 5, MPI_SHORT, 1 - rank, 4, copy, MPI_STATUS_IGNORE); /* here: cause */
  return MPI_Finalize();
}
