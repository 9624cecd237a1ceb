/* Five messages from rank 0 to rank 1, each taken in another way. */
#include <mpi.h>

int main(int count, char** arguments) {
  int rank = 0, words[2] = {0};
  MPI_Request request;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    MPI_Send(words, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    MPI_Send(words, 2, MPI_INT, 1, 1, MPI_COMM_WORLD);
    MPI_Isend(words, 1, MPI_INT, 1, 2, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Ssend(words, 1, MPI_INT, 1, 3, MPI_COMM_WORLD);
    MPI_Send_init(words, 1, MPI_INT, 1, 4, MPI_COMM_WORLD, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
  } else {
    MPI_Recv(words, 2, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(words, 2, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Irecv(words, 2, MPI_INT, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &request);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    MPI_Recv(words, 2, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, words, 2, MPI_INT, 0, 4, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
