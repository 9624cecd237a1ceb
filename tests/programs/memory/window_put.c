/* Rank 2 puts into the window of rank 1, which has sixteen ints where the others have more. The first
 * argument is the displacement. With a second, the four ints are spread over thirteen. */
#include "../scenario.h"

int main(int count, char** arguments) {
  static int cells[1024], values[4];
  const int rank = start();
  MPI_Win window;
  MPI_Datatype four;
  MPI_Type_vector(4, 1, count > 2 ? 4 : 1, MPI_INT, &four);
  MPI_Type_commit(&four);
  MPI_Win_create(cells, sizeof(int) * (rank == 1 ? 16 : 1024), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD,
                 &window);
  MPI_Win_fence(0, window);
  if (rank == 2) MPI_Put(values, 4, MPI_INT, 1, atol(arguments[1]), 1, four, window); /* here: cause */
  MPI_Win_fence(0, window);
  if (rank == 2) MPI_Put(values, 4, MPI_INT, 1, 0, 4, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
