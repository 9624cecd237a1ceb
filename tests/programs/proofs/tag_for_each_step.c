/* Each step has a tag of its own, so the tape's table of tags turns over many times, and at different rates
 * on the two ranks. The argument says what goes wrong in the end. */
#include <string.h>

#include "../scenario.h"

#ifndef TAGS
#define TAGS 40000
#endif

enum { STRAY = 2 * TAGS };

int main(int count, char** arguments) {
  CHECK(count == 2);
  const int rank = start();
  /* This is never received, and is long forgotten at the end. */
  if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, STRAY, MPI_COMM_WORLD);
  for (int tag = 0; tag < TAGS; tag++) {
    if (rank == 0) {
      MPI_Send(NULL, 0, MPI_INT, 1, tag, MPI_COMM_WORLD);
    } else {
      MPI_Recv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (tag % 4 == 0)
        MPI_Sendrecv(NULL, 0, MPI_INT, 0, tag, NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    }
    if (tag % 20000 == 0) MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 1) {
    MPI_Recv(NULL, 0, MPI_INT, 0, TAGS, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: cause */
  } else if (strcmp(arguments[1], "skips") == 0) {
    MPI_Ssend(NULL, 0, MPI_INT, 1, TAGS + 1, MPI_COMM_WORLD);
  } else {
    for (int ahead = 1; ahead <= 20000; ahead++) MPI_Send(NULL, 0, MPI_INT, 1, TAGS + ahead, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
