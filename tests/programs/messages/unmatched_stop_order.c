/* Workers poll for tasks and for a stop order. */
#include <mpi.h>

enum { TASK = 1, STOP = 2 };

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  int task = 0, stop = 0;
  if (rank == 0) {
    for (task = 0; task < 6; task++)
      MPI_Ssend(&task, 1, MPI_INT, 1 + task % (size - 1), TASK, MPI_COMM_WORLD);
    for (int worker = 1; worker < size - 1; worker++)
      MPI_Send(&stop, 1, MPI_INT, worker, STOP, MPI_COMM_WORLD); /* here: cause */
  } else {
    MPI_Request stop_order;
    MPI_Irecv(&stop, 1, MPI_INT, 0, STOP, MPI_COMM_WORLD, &stop_order);
    for (int done = 0, waiting; !done;) {
      MPI_Iprobe(0, TASK, MPI_COMM_WORLD, &waiting, MPI_STATUS_IGNORE); /* here: probe */
      if (waiting) MPI_Recv(&task, 1, MPI_INT, 0, TASK, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Test(&stop_order, &done, MPI_STATUS_IGNORE); /* here: test */
    }
  }
  MPI_Barrier(MPI_COMM_WORLD); /* here: barrier */
  MPI_Finalize();
  return 0;
}
