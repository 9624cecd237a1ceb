/* Objects that pile up, a few that do not, and arguments that Open MPI accepts though it should not. */
#include "parts.h"

static int data[64];

static void datatypes(int rank, MPI_Comm comm) {
  (void)comm;
  for (int step = 0; step < 40; step++) {
    MPI_Datatype row;
    MPI_Type_contiguous(4, MPI_INT, &row); /* here: datatypes */
    if (rank != 1) MPI_Type_free(&row);
  }
}

/* Both lines get the same handle. */
static void groups(int rank, MPI_Comm comm) {
  for (int step = 0; rank == 0 && step < 50; step++) {
    MPI_Group lost, kept;
    MPI_Comm_group(comm, &lost); /* here: groups */
    MPI_Comm_group(comm, &kept);
    MPI_Group_free(&kept);
  }
}

static void communicators(int rank, MPI_Comm comm) {
  MPI_Comm half;
  for (int step = 0; step < 20; step++) MPI_Comm_split(comm, rank % 2, 0, &half); /* here: communicators */
}

/* Each line makes a few, though one call starts them all. */
static void persistent_halo(int rank, MPI_Comm comm) {
  enum { NEIGHBOURS = 26 };
  static MPI_Status statuses[2 * NEIGHBOURS];
  MPI_Request requests[2 * NEIGHBOURS];
  for (int i = 0; i < NEIGHBOURS; i++) {
    MPI_Recv_init(data + i, 1, MPI_INT, rank, i, comm, requests + i);
    MPI_Send_init(data + NEIGHBOURS, 1, MPI_INT, rank, i, comm, requests + NEIGHBOURS + i);
  }
  MPI_Startall(2 * NEIGHBOURS, requests);
  MPI_Waitall(2 * NEIGHBOURS, requests, statuses);
}

static void sum_of_bytes(int rank, MPI_Comm comm) {
  (void)rank;
  MPI_Allreduce(data, data + 1, 4, MPI_CHAR, MPI_SUM, comm); /* here: sum */
}

static void aliased(int rank, MPI_Comm comm) {
  MPI_Status status;
  if (rank != 2) return;
  MPI_Sendrecv(data, 4, MPI_INT, 2, 0, data + 3, 4, MPI_INT, 2, 0, comm, &status); /* here: aliased */
}

int main(int argc, char** argv) {
  (void)argc;
  const Part parts[] = {PART(datatypes),       PART(groups),       PART(communicators),
                        PART(persistent_halo), PART(sum_of_bytes), PART(aliased)};
  return run_parts(parts, sizeof parts / sizeof *parts, argv);
}
