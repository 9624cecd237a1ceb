/* A profiling tool that counts reductions. */
#include <mpi.h>
#include <stdio.h>

static int reductions;

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  reductions++;
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Finalize(void) {
  printf("tool counted %d\n", reductions);
  fflush(stdout);
  return PMPI_Finalize();
}
