/* The ranks start two persistent collectives in different orders, which is allowed. With an argument, rank 1
 * leaves one out in the third round. */
#include "../scenario.h"

int main(int count, char** arguments) {
  (void)arguments;
  const int rank = start();
  int mine[2] = {rank, rank}, all[2] = {0};
  MPI_Request requests[2];
  MPI_Allreduce_init(&mine[0], &all[0], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Allreduce_init(&mine[1], &all[1], 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
  for (int round = 0; round < 3; round++) {
    MPI_Start(&requests[rank % 2]);
    if (count == 1 || rank != 1 || round != 2) MPI_Start(&requests[1 - rank % 2]);
    MPI_Waitall(2, requests, (MPI_Status[2]){{0}});
  }
  CHECK(all[0] == 3 && all[1] == 2);
  MPI_Barrier(MPI_COMM_WORLD); /* here: cause */
  for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
  return MPI_Finalize();
}
