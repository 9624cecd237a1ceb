/* The root is world rank 0, which is last in a reversed communicator. World rank 1 forgets to translate it.
 */
#include "../scenario.h"

int main(void) {
  static char table[PAST_EAGER];
  const int rank = start();
  MPI_Comm reversed;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  MPI_Comm_set_name(reversed, "reversed");
  const int root = rank == 1 ? 0 : size_of(reversed) - 1;
  MPI_Bcast(table, PAST_EAGER, MPI_CHAR, root, reversed); /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
