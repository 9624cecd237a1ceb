/* A library that makes the MPI calls for its users. */
#include <mpi.h>

static __attribute__((noinline)) double reduce(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* here: reduce */
  return value;
}

/* An optimizer makes a jump of this call, and then the function is on no stack. */
double SolverNorm(double value) { return reduce(value * value); }

int SolverClose(void) { return MPI_Barrier(MPI_COMM_WORLD) + 1; }

int SolverPost(int* value, int peer, int tag, MPI_Request* request) {
  return MPI_Isend(value, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, request) + 1;
}

int SolverFetch(int* value, int peer, int tag) {
  return MPI_Recv(value, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE) + 1;
}
