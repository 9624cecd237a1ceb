/* Like many libraries, it keeps a private communicator in an attribute. The callbacks make and free those,
 * and one sends a message. The deadlock is proven only if all of that was recorded. */
#include "../scenario.h"

static MPI_Comm inner;

static int copy(MPI_Comm comm, int key, void* extra, void* value, void* copied, int* is_copied) {
  (void)key, (void)extra, (void)value;
  MPI_Comm_split(comm, 0, 0, &inner);
  if (rank_in(comm) == 0) MPI_Send(NULL, 0, MPI_INT, 1, 7, MPI_COMM_WORLD);
  *(void**)copied = &inner;
  *is_copied = 1;
  return MPI_SUCCESS;
}

/* When optimized, this is a tail call. */
static int discard(MPI_Comm comm, int key, void* value, void* extra) {
  (void)comm, (void)key, (void)extra;
  return MPI_Comm_free(value);
}

int main(void) {
  const int rank = start();
  int key = 0;
  MPI_Comm outer;
  MPI_Comm_create_keyval(copy, discard, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
  for (int round = 0; round < 2; round++) {
    if (round == 1) MPI_Comm_free(&outer);
    MPI_Comm_dup(MPI_COMM_WORLD, &outer);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 7, inner, MPI_STATUS_IGNORE); /* here: cause */
  return MPI_Finalize();
}
