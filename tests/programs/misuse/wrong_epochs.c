/* One-sided calls at the wrong time. Open MPI's windows in shared memory check none of them. */
#include "parts.h"

static int value;

static MPI_Win shared_window(MPI_Comm comm) {
  void* base = NULL;
  MPI_Win window;
  MPI_Win_allocate_shared(64, 4, MPI_INFO_NULL, comm, &base, &window);
  return window;
}

static void after_unlock(int rank, MPI_Comm comm) {
  MPI_Win window = shared_window(comm);
  if (rank == 1) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  for (int step = 0; rank == 1 && step < 1000; step++) {
    if (step == 997) MPI_Win_unlock(0, window);
    MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* here: after_unlock */
  }
  MPI_Win_free(&window);
}

static void unfenced(int rank, MPI_Comm comm) {
  MPI_Win window = shared_window(comm);
  MPI_Win_fence(0, window);
  if (rank == 2) MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* here: unfenced */
  MPI_Win_free(&window);                                                /* here: freed */
}

static void left_locked(int rank, MPI_Comm comm) {
  MPI_Win window = shared_window(comm);
  if (rank == 0) MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window); /* here: left_locked */
}

static void target_type(int rank, MPI_Comm comm) {
  MPI_Win window = shared_window(comm);
  MPI_Win_fence(0, window);
  if (rank == 0) MPI_Put(&value, 1, MPI_INT, 1, 0, 1, MPI_FLOAT, window); /* here: target_type */
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  (void)argc;
  const Part parts[] = {PART(after_unlock), PART(unfenced), PART(left_locked), PART(target_type)};
  return run_parts(parts, sizeof parts / sizeof *parts, argv);
}
