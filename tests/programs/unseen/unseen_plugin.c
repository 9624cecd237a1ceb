/* BROADCAST is MPI_Bcast, or its twin of MPI 4. */
#include <mpi.h>

void communicate(MPI_Comm comm, MPI_Datatype integer) {
  int value = 0;
  BROADCAST(&value, 1, integer, 0, comm);
}
