/* Makes calls for which the recorder has questions of its own to MPI, and prints what each does to errno. */
#include <errno.h>
#include <mpi.h>
#include <stdio.h>

#define SHOW(call) (errno = 0, (call), printf("%d ", errno))

int main(void) {
  int words[4] = {0};
  MPI_Request requests[2];
  MPI_Datatype pair;
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  SHOW(MPI_Irecv(words, 1, pair, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &requests[0]));
  SHOW(MPI_Isend(words + 2, 1, pair, 0, 0, MPI_COMM_WORLD, &requests[1]));
  SHOW(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  SHOW(MPI_Irecv(words, 1, pair, 0, 1, MPI_COMM_WORLD, &requests[0]));
  MPI_Cancel(&requests[0]);
  SHOW(MPI_Waitall(1, requests, MPI_STATUSES_IGNORE));
  SHOW(MPI_Isend(words, 1, pair, 7, 0, MPI_COMM_WORLD, &requests[0]));
  SHOW(MPI_Bcast(words, 1, pair, 0, MPI_COMM_WORLD));
  MPI_Type_free(&pair);
  return MPI_Finalize();
}
