/* Defects of messages that three ranks get away with. */
#include "parts.h"

static double data[64];
#define IGNORED MPI_STATUS_IGNORE

static void types_long_ago(int rank, MPI_Comm comm) {
  for (int step = 0; step < 7; step++) {
    if (rank == 0) MPI_Send(data, 2, MPI_LONG, 1, 3, comm);            /* here: long_sent */
    if (rank == 1) MPI_Recv(data, 2, MPI_DOUBLE, 0, 3, comm, IGNORED); /* here: long_received */
  }
  outlast_history();
}

static void members(int rank, MPI_Comm comm) {
  MPI_Datatype type = int_and(rank == 0 ? MPI_DOUBLE : MPI_LONG);
  if (rank == 0) MPI_Send(data, 2, type, 2, 0, comm);                       /* here: struct_sent */
  if (rank == 2) MPI_Recv(data, 2, type, MPI_ANY_SOURCE, 0, comm, IGNORED); /* here: struct_received */
  MPI_Type_free(&type);
}

static void types_once(int rank, MPI_Comm comm) {
  for (int step = 0; step < 4; step++) {
    MPI_Datatype sent = step % 2 == 0 ? MPI_INT : MPI_FLOAT;
    if (rank == 1) MPI_Send(data, 1, sent, 2, 0, comm); /* here: once_sent */
    if (rank == 2)
      MPI_Recv(data, 1, step == 3 ? MPI_INT : sent, 1, 0, comm, IGNORED); /* here: once_received */
  }
}

static void surplus(int rank, MPI_Comm comm) {
  for (int i = 0; rank == 1 && i < 5; i++) MPI_Send(data, 1, MPI_INT, 0, 8, comm); /* here: surplus */
  for (int i = 0; rank == 0 && i < 3; i++)
    MPI_Recv(data, 1, MPI_INT, 1, 8, comm, IGNORED); /* here: too_few */
  MPI_Barrier(comm);                                 /* by which the surplus has arrived */
}

static void pending(int rank, MPI_Comm comm) {
  static int never;
  MPI_Request request;
  if (rank == 2) MPI_Irecv(&never, 1, MPI_INT, 1, 9, comm, &request); /* here: pending */
}

static void ring(int rank, MPI_Comm comm) {
  for (int step = 0; step < 5; step++) {
    MPI_Send(data, 8, MPI_DOUBLE, (rank + 1) % 3, 0, comm); /* here: ring */
    MPI_Recv(data + 8, 8, MPI_DOUBLE, (rank + 2) % 3, 0, comm, IGNORED);
  }
}

static void wait_first(int rank, MPI_Comm comm) {
  MPI_Request requests[2];
  MPI_Status statuses[2];
  if (rank == 2) return;
  for (int i = 0; i < 2; i++)
    MPI_Isend(data, 1, MPI_INT, 1 - rank, i, comm, requests + i); /* here: wait_first */
  MPI_Waitall(2, requests, statuses);
  for (int i = 0; i < 2; i++) MPI_Recv(data, 1, MPI_INT, 1 - rank, i, comm, IGNORED);
}

static void root_runs_ahead(int rank, MPI_Comm comm) {
  if (rank == 1) MPI_Recv(data, 1, MPI_INT, 0, 0, comm, IGNORED);
  MPI_Bcast(data, 1, MPI_INT, 0, comm); /* here: ahead */
  if (rank == 0) MPI_Send(data, 1, MPI_INT, 1, 0, comm);
}

/* Both sends get the same handle, and only the second is waited for. */
static void forgotten(int rank, MPI_Comm comm) {
  for (int step = 0; step < 20; step++) {
    MPI_Request kept, lost;
    for (int tag = 0; rank == 1 && tag < 2; tag++) MPI_Recv(data, 1, MPI_INT, 0, tag, comm, IGNORED);
    if (rank != 0) continue;
    MPI_Isend(data, 1, MPI_INT, 1, 0, comm, &lost); /* here: forgotten */
    MPI_Isend(data, 1, MPI_INT, 1, 1, comm, &kept);
    MPI_Wait(&kept, IGNORED);
  }
}

int main(int argc, char** argv) {
  (void)argc;
  const Part parts[] = {PART(types_long_ago), PART(members),         PART(types_once),
                        PART(surplus),        PART(pending),         PART(ring),
                        PART(wait_first),     PART(root_runs_ahead), PART(forgotten)};
  return run_parts(parts, sizeof parts / sizeof *parts, argv);
}
