/* A library cleans up inside MPI_Finalize, through an attribute. Rank 1 is slow there, and then still sends.
 */
#include "../scenario.h"

static int clean_up(MPI_Comm comm, int key, void* value, void* state) {
  (void)comm, (void)key, (void)value, (void)state;
  if (rank_in(MPI_COMM_WORLD) != 1) return MPI_SUCCESS;
  idle(LONG_WAIT_S);
  return MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

int main(void) {
  const int rank = start();
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
