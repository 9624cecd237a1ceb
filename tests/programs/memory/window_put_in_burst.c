/* Rank 1 puts to its own window of sixteen ints thousands of times, from one line. In the middle of that, one
 * put has the count and the displacement that the arguments give. */
#include "../scenario.h"

enum { ROUNDS = 6000, ODD_ROUND = 4001 };

int main(int count, char** arguments) {
  static int cells[1024], values[4];
  const int rank = start();
  CHECK(count == 3);
  MPI_Win window;
  MPI_Win_create(cells, 16 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  for (int round = 0; rank == 1 && round < ROUNDS; round++) {
    const int ints = round == ODD_ROUND ? atoi(arguments[1]) : 1;
    const MPI_Aint at = round == ODD_ROUND ? atol(arguments[2]) : round % 16;
    MPI_Put(values, ints, MPI_INT, 1, at, ints, MPI_INT, window); /* here: cause */
  }
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
