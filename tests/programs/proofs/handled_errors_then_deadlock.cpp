// Survives errors of several kinds, and then deadlocks on the same communicator and tag.
#include "../scenario.h"

static void throw_code(MPI_Comm* /*comm*/, int* code, ...) { throw *code; }

static void receive_truncated(int rank) {
  int two[2] = {};
  MPI_Request request;
  if (rank == 1) {
    MPI_Send(two, 2, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Send(two, 2, MPI_INT, 0, 0, MPI_COMM_WORLD);
    return;
  }
  CHECK(MPI_Recv(two, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != 0);
  MPI_Irecv(two, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) != 0);
}

int main() {
  const int rank = start();
  int value = 0;
  MPI_File file;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  CHECK(MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != 0);
  CHECK(MPI_Send(&value, -1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD) != 0);
  if (rank == 0) CHECK(MPI_Bcast(&value, 1, MPI_INT, 99, MPI_COMM_WORLD) != 0);
  receive_truncated(rank);

  MPI_Errhandler thrower;
  MPI_Comm_create_errhandler(throw_code, &thrower);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, thrower);
  try {
    MPI_Send(&value, -1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  } catch (int) {
  }

  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // here: cause
  return MPI_Finalize();
}
