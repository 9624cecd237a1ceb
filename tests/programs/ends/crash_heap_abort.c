/* A gather buffer is sized for int but filled with long long. */
#include <mpi.h>
#include <stdlib.h>

enum { PER_RANK = 8000 };

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  long long mine[PER_RANK];
  for (int i = 0; i < PER_RANK; i++) mine[i] = -1;
  void* all = rank == 0 ? malloc(size * PER_RANK * sizeof(int)) : NULL;
  /* Takes the overrun, so that nothing the library owns is damaged. */
  void* spare = rank == 0 ? malloc(size * PER_RANK * sizeof(int)) : NULL;
  MPI_Datatype wide = MPI_LONG_LONG;
  MPI_Gather(mine, PER_RANK, wide, all, PER_RANK, wide, 0, MPI_COMM_WORLD); /* here: cause */
  free(all);                                                                /* here: free */
  free(spare);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
