/* Two ranks make far more events than a tape holds. Rank 0 stops at the gate before and after. */
#include "../handshake.h"

enum { kRounds = 100000 };

static void stop_at_gate(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank() == 0) pass_gate();
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int self = world_rank();
  stop_at_gate();
  /* To itself, because ranks that share a processor would take minutes to answer each other so often. */
  for (int round = 0; round < kRounds; round++) {
    int got = 0;
    MPI_Sendrecv(&round, 1, MPI_INT, self, 0, &got, 1, MPI_INT, self, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  stop_at_gate();
  MPI_Finalize();
  return 0;
}
