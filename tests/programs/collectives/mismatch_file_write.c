/* Rank 1 has nothing to write, and so leaves out a collective write. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "restart.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  if (rank != 1) MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE); /* here: stuck */
  MPI_Barrier(MPI_COMM_WORLD);                                                       /* here: cause */
  MPI_File_close(&file);
  return MPI_Finalize();
}
