/* One rank goes through the calls in which ranks usually wait, between the two marks of the stepper. */
#include <mpi.h>
#include <signal.h>
#include <stddef.h>

static void make_calls(MPI_Win window) {
  int sent = 0, got = 0, flag = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iprobe(0, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  MPI_Irecv(&got, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  MPI_Send(&sent, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allreduce(&sent, &got, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Put(&sent, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_flush(0, window);
  MPI_Wtime();
}

int main(void) {
  int* cell = NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Init(NULL, NULL);
  MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  MPI_Win_lock_all(0, window);
  make_calls(window);
  raise(SIGUSR1);
  make_calls(window);
  raise(SIGUSR1);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
