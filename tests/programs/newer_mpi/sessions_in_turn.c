/* A library's session outlasts MPI_Finalize, and rank 0 is late with its next message. */
#include "session.h"

int main(void) {
  MPI_Session session;
  MPI_Comm comm = open_session(&session, "library");
  const int rank = start();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  int value = 0;
  if (rank == 0) sleep(LONG_WAIT_S);
  MPI_Bcast(&value, 1, MPI_INT, 0, comm);
  MPI_Comm_free(&comm);
  return MPI_Session_finalize(&session);
}
