/* Ranks 1 and 2 receive from each other, on a communicator that numbers the ranks backwards. */
#include "session.h"

int main(void) {
  MPI_Session session;
  MPI_Comm all = open_session(&session, "solver"), reversed;
  MPI_Comm_split(all, 0, -rank_in(all), &reversed);
  const int rank = rank_in(reversed);
  int value = 0;
  if (rank < 2) MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, reversed, MPI_STATUS_IGNORE); /* here: cause */
  MPI_Barrier(all);
  return MPI_Session_finalize(&session);
}
