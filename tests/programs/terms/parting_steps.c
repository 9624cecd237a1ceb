/* A time loop whose reductions all look alike to MPI, so one too many or too few is matched with the next.
 * The first argument says what goes wrong, and the second how many steps there are. */
#include <string.h>

#include "../scenario.h"

static const char* fault;
static int rank;

static int strikes(const char* name, int step) { return rank == 1 && step == 2 && strcmp(fault, name) == 0; }

static __attribute__((noinline)) double global_sum(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return value;
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  fault = argv[1];
  rank = start();
  const int steps = atoi(argv[2]);
  const int has_halo = strstr(fault, "halo") != NULL;
  double value = 0;
  int halo = 0;
  for (int step = 0; step < steps; step++) {
    if (strikes("extra", step) || strikes("extra_before_halo", step))
      MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* here: extra */
    if (strikes("helper", step)) value = global_sum(value);                        /* here: helper */
    for (int i = 0; strcmp(fault, "iteration") == 0 && i < 3 + strikes("iteration", step); i++)
      value = global_sum(value); /* here: iteration */
    if (strcmp(fault, "skipped") == 0 && !strikes("skipped", step))
      MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* here: skipped */
    value = global_sum(value + 1);
    if (has_halo)
      MPI_Sendrecv_replace(&halo, 1, MPI_INT, neighbour(1), 0, neighbour(-1), 0, MPI_COMM_WORLD,
                           MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
  return 0;
}
