/* Collectives with a count for each member, whose tables disagree as the first argument says. */
#include <string.h>

#include "../scenario.h"

enum { RANKS = 4, MOST = 8 };

int main(int count, char** arguments) {
  static int out[RANKS * MOST], in[RANKS * MOST];
  const int places[RANKS] = {0, MOST, 2 * MOST, 3 * MOST};
  int sent[RANKS] = {2, 2, 2, 2}, expected[RANKS] = {2, 2, 2, 2};
  const int rank = start();
  CHECK(count == 2);
  const char* mode = arguments[1];
  /* Positions are not world ranks. */
  MPI_Comm comm;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
  MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, expected, places, MPI_INT, comm);

  if (strcmp(mode, "gather") == 0) {
    /* The senders run far ahead. */
    for (int round = 0; round < 20; round++)
      MPI_Gatherv(out, rank == 2 ? 0 : 2, MPI_INT, in, expected, places, MPI_INT, 3, comm); /* here: gather */
  } else if (strcmp(mode, "scatter") == 0) {
    sent[0] = 0;
    MPI_Scatterv(out, sent, places, MPI_INT, in, 2, MPI_INT, 2, comm); /* here: scatter */
  } else {
    MPI_Request call;
    if (strcmp(mode, "table") == 0) {
      if (rank == 1) expected[3] = 1;
      MPI_Iallgatherv(out, 2, MPI_INT, in, expected, places, MPI_INT, comm, &call); /* here: table */
    } else {
      if (rank == 1) sent[0] = 0;
      if (rank == 1 && strcmp(mode, "row") == 0) sent[1] = 0;
      MPI_Ialltoallv(out, sent, places, MPI_INT, in, expected, places, MPI_INT, comm, &call); /* here: all */
    }
    MPI_Barrier(MPI_COMM_WORLD); /* so that all have entered before one fails */
    MPI_Wait(&call, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(comm);
  return MPI_Finalize();
}
