/* A shared counter under an exclusive lock; one path forgets to unlock. */
#include <mpi.h>

static long take_ticket(MPI_Win win, int peek) {
  long ticket, next;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win); /* here: cause */
  MPI_Get(&ticket, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
  MPI_Win_flush(0, win);
  if (peek) return ticket;
  next = ticket + 1;
  MPI_Put(&next, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
  MPI_Win_unlock(0, win);
  return ticket;
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  long* counter;
  MPI_Win win;
  MPI_Win_allocate(sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &win);
  *counter = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) take_ticket(win, 1);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 2) take_ticket(win, 0);
  MPI_Barrier(MPI_COMM_WORLD); /* here: barrier */
  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
