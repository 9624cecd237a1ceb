/* Both ranks receive, while their OpenMP threads sleep. With an argument they have a handler for SIGALRM,
 * which could give those threads work, as omp_fulfill_event() does. */
#include <signal.h>

#include "../scenario.h"

static void on_alarm(int number) { (void)number; }

int main(int count, char** arguments) {
  (void)arguments;
  const int rank = start_with_threads();
  if (count > 1) signal(SIGALRM, on_alarm);
  int value = 0;
#pragma omp parallel num_threads(2) reduction(+ : value)
  value++;
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: cause */
  return MPI_Finalize();
}
