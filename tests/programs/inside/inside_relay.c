/* Correct. With an argument, all ranks first open that file. */
#include "../scenario.h"

int main(int count, char** words) {
  const int rank = start();
  if (count > 1) {
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, words[1], MPI_MODE_RDONLY, MPI_INFO_NULL, &file); /* here: open */
    MPI_File_close(&file);
  }
  static char block[PAST_EAGER];
  if (rank == 0) MPI_Send(block, PAST_EAGER, MPI_CHAR, 1, 0, MPI_COMM_WORLD); /* here: send */
  if (rank == 1)
    MPI_Recv(block, PAST_EAGER, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: receive */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
