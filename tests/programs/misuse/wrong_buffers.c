/* Defects of three ranks that only --strict sees. */
#include "parts.h"

static int data[64];
static MPI_Status statuses[2];

static void overlap(int rank, MPI_Comm comm) {
  MPI_Request requests[2];
  for (int tag = 0; rank == 0 && tag < 2; tag++) MPI_Send(data, 4, MPI_INT, 1, tag, comm);
  if (rank != 1) return;
  MPI_Irecv(data, 4, MPI_INT, 0, 0, comm, requests);         /* here: first */
  MPI_Irecv(data + 3, 4, MPI_INT, 0, 1, comm, requests + 1); /* here: second */
  MPI_Waitall(2, requests, statuses);
}

static void changed(int rank, MPI_Comm comm) {
  MPI_Request request;
  if (rank == 0) MPI_Recv(data, 8, MPI_INT, 2, 0, comm, statuses);
  if (rank != 2) return;
  MPI_Isend(data, 8, MPI_INT, 0, 0, comm, &request); /* here: changed */
  data[5]++;
  MPI_Wait(&request, statuses);
}

static void same_cell(int rank, MPI_Comm comm) {
  void* base = NULL;
  MPI_Win window;
  MPI_Win_allocate(64, 4, MPI_INFO_NULL, comm, &base, &window);
  MPI_Win_fence(0, window);
  if (rank == 1) MPI_Put(data, 3, MPI_INT, 0, 0, 3, MPI_INT, window); /* here: put */
  if (rank == 2) MPI_Get(data, 2, MPI_INT, 0, 2, 2, MPI_INT, window); /* here: get */
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

static void short_block(int rank, MPI_Comm comm) {
  int* block = calloc(rank == 0 ? 2 : 3, sizeof *block);
  MPI_Gather(data, 1, MPI_INT, block, 1, MPI_INT, 0, comm); /* here: short */
  free(block);
}

static void race(int rank, MPI_Comm comm) {
  if (rank != 0) MPI_Send(data, 1, MPI_INT, 0, 0, comm); /* here: rival */
  for (int i = 0; rank == 0 && i < 2; i++)
    MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, statuses); /* here: race */
}

static void one_object(int rank, MPI_Comm comm) {
  MPI_Request request;
  if (rank == 1) MPI_Recv_init(data, 1, MPI_INT, 0, 0, comm, &request); /* here: one_object */
}

int main(int argc, char** argv) {
  (void)argc;
  const Part parts[] = {PART(overlap),     PART(changed), PART(same_cell),
                        PART(short_block), PART(race),    PART(one_object)};
  return run_parts(parts, sizeof parts / sizeof *parts, argv);
}
