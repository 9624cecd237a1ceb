/* Fills a gigabyte, and crashes. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 1 << 30 };

int main(void) {
  MPI_Init(NULL, NULL);
  char* volatile memory = memset(malloc(BYTES), 1, BYTES);
  memory = NULL;
  return *memory;
}
