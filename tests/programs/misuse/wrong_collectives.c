/* Collectives on which one of three ranks differs. Many others follow each, so no history has it any more. */
#include "parts.h"

static int in[256], out[256];

static void go_on(MPI_Comm comm) {
  for (int i = 0; i < 20; i++) MPI_Bcast(out, 1, MPI_INT, 0, comm);
}

static void reduction(int rank, MPI_Comm comm) {
  for (int step = 1; step <= 30; step++) {
    MPI_Op op = rank == 2 && step % 12 == 0 ? MPI_MAX : MPI_SUM;
    MPI_Allreduce(in, out, 1, MPI_INT, op, comm); /* here: reduction */
  }
  go_on(comm);
}

/* Each rank has used both operations at that line before. */
static void known_reduction(int rank, MPI_Comm comm) {
  for (int step = 1; step <= 30; step++) {
    MPI_Op op = step % 2 == 0 || (rank == 1 && step == 17) ? MPI_MIN : MPI_SUM;
    MPI_Allreduce(in, out, 1, MPI_INT, op, comm); /* here: known */
  }
  go_on(comm);
}

static void datatype(int rank, MPI_Comm comm) {
  MPI_Bcast(out, 4, rank == 1 ? MPI_FLOAT : MPI_INT, 0, comm); /* here: datatype */
  go_on(comm);
}

/* It has had too many sizes for each to be kept. */
static void size(int rank, MPI_Comm comm) {
  for (int step = 1; step <= 60; step++)
    MPI_Gather(in, step - (rank == 2 && step == 41), MPI_INT, out, step, MPI_INT, 0, comm); /* here: size */
  go_on(comm);
}

static void own_block(int rank, MPI_Comm comm) {
  MPI_Allgather(in, 1, rank == 0 ? MPI_UNSIGNED : MPI_INT, out, 1, MPI_INT, comm); /* here: own_block */
}

static void last_call(int rank, MPI_Comm comm) {
  if (rank == 0) MPI_Bcast(out, 1, MPI_INT, 0, comm); /* here: last_call */
}

int main(int argc, char** argv) {
  (void)argc;
  const Part parts[] = {PART(reduction), PART(known_reduction), PART(datatype),
                        PART(size),      PART(own_block),       PART(last_call)};
  return run_parts(parts, sizeof parts / sizeof *parts, argv);
}
