/* A tour makes correct use of one family of calls, on four ranks. */
#pragma once

#include "../scenario.h"

enum { RANKS = 4 };

/* With an argument, a tour ends in a deadlock of ranks 1 and 2. That can be proven, with nothing else
 * pending, only if every call before it was accounted for. */
static inline int end_tour(int argc) {
  const int rank = rank_in(MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  if (argc > 1 && (rank == 1 || rank == 2))
    MPI_Recv(NULL, 0, MPI_INT, 3 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
  return MPI_Finalize();
}
