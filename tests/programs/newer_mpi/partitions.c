/* Rank 0 marks its six partitions in all three ways. With an argument, it forgets one in the last step. */
#include "../scenario.h"

int main(int count, char** arguments) {
  (void)arguments;
  const int rank = start();
  int parts[6] = {0}, has_arrived = 0;
  MPI_Request request;
  (rank == 0 ? MPI_Psend_init(parts, 6, 1, MPI_INT, 1, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &request)
             : MPI_Precv_init(parts, 6, 1, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &request));
  for (int step = 0; step < 3; step++) {
    MPI_Start(&request);
    if (rank == 0) {
      MPI_Pready_range(1, 2, request);
      MPI_Pready_list(2, (int[]){5, 0}, request);
      if (count == 1 || step != 2) MPI_Pready(4, request);
      MPI_Pready(3, request);
    } else {
      MPI_Parrived(request, 0, &has_arrived);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* here: cause */
  }
  MPI_Request_free(&request);
  return MPI_Finalize();
}
