/* Calls of MPI 4. A large-count call matches the ordinary form on another rank. */
#include "tour.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int rank = rank_in(MPI_COMM_WORLD), left = neighbour(-1), right = neighbour(1);
  int got = -1, all[RANKS];
  MPI_Request request;
  MPI_Irecv_c(&got, 1, MPI_INT, left, 0, MPI_COMM_WORLD, &request);
  MPI_Ssend(&rank, 1, MPI_INT, right, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Isend_c(&rank, 1, MPI_INT, right, 0, MPI_COMM_WORLD, &request);
  MPI_Recv_c(&got, 1, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Sendrecv_c(&rank, 1, MPI_INT, right, 0, &got, 1, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Isendrecv(&rank, 1, MPI_INT, right, 0, &got, 1, MPI_INT, left, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(got == left);

  if (rank % 2 == 0)
    MPI_Bcast_c(&got, 1, MPI_INT, 1, MPI_COMM_WORLD);
  else
    MPI_Bcast(&got, 1, MPI_INT, 1, MPI_COMM_WORLD);
  MPI_Allgather_c(&rank, 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD);
  MPI_Iallreduce_c(&rank, &got, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(got == RANKS - 1);

  MPI_Win window;
  MPI_Win_create_c(all, sizeof all, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put_c(&rank, 1, MPI_INT, right, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  CHECK(all[0] == left);
  return end_tour(argc);
}
