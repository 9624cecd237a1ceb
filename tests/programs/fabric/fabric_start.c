/* Correct, where MPI can start. */
#include "../scenario.h"

int main(void) {
  MPI_Init(NULL, NULL); /* here: cause */
  return MPI_Finalize();
}
