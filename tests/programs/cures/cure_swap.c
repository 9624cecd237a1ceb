/* A correct program, whose compare-and-swap crashes Open MPI 4.1 when it goes through shared memory. */
#include <stdint.h>

#include "../handshake.h"

int main(void) {
  MPI_Init(NULL, NULL);
  int64_t* slot = NULL;
  const int64_t nobody = -1;
  const int64_t mine = world_rank();
  int64_t owner = 0;
  MPI_Win window;
  MPI_Win_allocate(sizeof *slot, sizeof *slot, MPI_INFO_NULL, MPI_COMM_WORLD, &slot, &window);
  *slot = nobody;
  SAY("the slot is free\n");
  MPI_Barrier(MPI_COMM_WORLD);
  if (mine == 1) {
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Compare_and_swap(&mine, &nobody, &owner, MPI_INT64_T, 0, 0, window);
    MPI_Win_unlock(0, window);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
