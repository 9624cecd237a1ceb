/* A job that hangs in MPI_Win_flush, for scripts/demo.
 *
 * Rank 0 keeps reading a flag in the window of rank 1, which sets it when its input has arrived. That needs
 * nothing from rank 1 on hardware with RDMA. Elsewhere UCX emulates the read with messages, which rank 1 only
 * answers from inside MPI: while it waits for its input, rank 0 is stuck, and the others wait for both. */
#include <mpi.h>
#include <unistd.h>

enum { kReader = 0, kOwner = 1 };

static void wait_for_input(void) {
  while (access("input.dat", R_OK) != 0) sleep(1); /* here: cause */
}

static void wait_for_flag(MPI_Win window) {
  for (long flag = 0; flag == 0;) {
    MPI_Get(&flag, 1, MPI_LONG, kOwner, 0, 1, MPI_LONG, window);
    MPI_Win_flush(kOwner, window); /* here: stuck */
  }
}

int main(int argc, char** argv) {
  static long flag = 0;
  int rank = 0;
  MPI_Win window;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_create(&flag, sizeof flag, sizeof flag, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
  MPI_Barrier(MPI_COMM_WORLD);

  if (rank == kReader) wait_for_flag(window);
  if (rank == kOwner) {
    wait_for_input();
    flag = 1;
    MPI_Win_sync(window);
  }

  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Finalize();
  return 0;
}
