/* Errors that the program asks to see, and handles, are no failure. */
#include "../scenario.h"

int main(void) {
  const int rank = start();
  MPI_File file;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  CHECK(MPI_File_open(MPI_COMM_WORLD, "no-restart.dat", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) !=
        MPI_SUCCESS);
  CHECK(MPI_Send(&rank, 1, MPI_INT, size_of(MPI_COMM_WORLD), 0, MPI_COMM_WORLD) != MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
