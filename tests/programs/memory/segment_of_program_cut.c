/* All ranks map a table that the program made itself. Rank 2 shrinks it, and rank 1 then writes to its end.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "../scenario.h"

enum { BYTES = 1 << 20 };

int main(void) {
  const int rank = start(), file = shm_open("/table", O_CREAT | O_RDWR, 0600);
  CHECK(ftruncate(file, BYTES) == 0);
  volatile char* table = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) shm_unlink("/table");
  if (rank == 2) CHECK(ftruncate(file, 4096) == 0); /* here: cause */
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) table[BYTES - 1] = 1;
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
