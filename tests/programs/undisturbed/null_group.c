/* Open MPI takes MPI_GROUP_NULL for the empty group here. */
#include "../scenario.h"

int main(void) {
  MPI_Comm comm;
  start();
  MPI_Comm_create_group(MPI_COMM_WORLD, MPI_GROUP_NULL, 0, &comm);
  puts(comm == MPI_COMM_NULL ? "none" : "one");
  return MPI_Finalize();
}
