/* Rank 1 waits at the gate while the others wait for it in a barrier. */
#include "../handshake.h"

static void read_input(void) { pass_gate(); /* here: gate */ }

static void synchronize(void) { MPI_Barrier(MPI_COMM_WORLD); /* here: barrier */ }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int rank = world_rank();
  if (rank == 1) read_input();
  synchronize(); /* here: synchronize */
  if (rank == 0) SAY("done\n");
  MPI_Finalize();
  return 0;
}
