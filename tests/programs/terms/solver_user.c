/* Uses MPI through solver_library.c. The argument says what rank 0 does wrong. */
#include <string.h>

#include "../scenario.h"

double SolverNorm(double value);
int SolverClose(void);
int SolverPost(int* value, int peer, int tag, MPI_Request* request);
int SolverFetch(int* value, int peer, int tag);

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const int rank = start();
  const int has_extra = rank == 0 && strcmp(argv[1], "extra") == 0;
  const int has_wrong_tag = strcmp(argv[1], "tag") == 0;
  double norm = 0;
  int value = 0;
  MPI_Request request;
  for (int step = 0; step < 50; step++) {
    if (has_extra && step == 3) norm += SolverNorm(2); /* here: extra */
    norm = SolverNorm(norm > 0);
  }
  if (has_wrong_tag && rank == 0) SolverPost(&value, 1, 6, &request); /* here: post */
  if (has_wrong_tag && rank == 1) SolverFetch(&value, 0, 7);          /* here: fetch */
  if (rank == 0 && strcmp(argv[1], "alone") == 0) SolverNorm(1);      /* here: alone */
  SolverClose();
  MPI_Finalize();
  return 0;
}
