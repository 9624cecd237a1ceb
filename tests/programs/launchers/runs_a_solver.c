/* runs_a_solver SOLVER STATUS: each rank runs SOLVER through a shell, and goes on whatever that gives.
 * runs_a_solver STATUS: is the solver, a serial MPI program that ends with this status. */
#include <sys/wait.h>

#include "../scenario.h"

/* The solver that fails does not get the launcher's variables. */
#define SCRIPT "[ $1 = 0 ] || unset $(env | grep -oE '^(OMPI|PMIX?)_\\w+'); \"$0\" $1; exit"

int main(int count, char** arguments) {
  start();
  if (count == 2) return MPI_Finalize() + (arguments[1][0] - '0');
  const pid_t solver = fork();
  if (solver == 0) _exit(execlp("sh", "sh", "-c", SCRIPT, arguments[1], arguments[2], NULL));
  CHECK(waitpid(solver, NULL, 0) == solver);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
