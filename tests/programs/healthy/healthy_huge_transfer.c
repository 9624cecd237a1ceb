/* One message of several gigabytes. It is sent again, larger, until a single transfer is a long wait. */
#define _GNU_SOURCE
#include <sys/mman.h>

#include "../scenario.h"

enum { CHUNK = 16 << 20 };

/* Every chunk is the same memory, so that a small machine can hold the message. */
static char* map_chunks(size_t chunks) {
  const int memory = memfd_create("chunk", 0);
  CHECK(memory >= 0 && ftruncate(memory, CHUNK) == 0);
  char* base = mmap(NULL, chunks * CHUNK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(base != MAP_FAILED);
  for (size_t i = 0; i < chunks; i++)
    CHECK(mmap(base + i * CHUNK, CHUNK, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memory, 0) !=
          MAP_FAILED);
  close(memory);
  return base;
}

int main(void) {
  const int rank = start();
  MPI_Datatype chunk;
  MPI_Type_contiguous(CHUNK, MPI_BYTE, &chunk);
  MPI_Type_commit(&chunk);
  double seconds = 0;
  for (int chunks = 160; seconds < LONG_WAIT_S; chunks *= 1.25 * LONG_WAIT_S / seconds) {
    char* buffer = map_chunks(chunks);
    const double begin = now();
    if (rank == 0) MPI_Recv(buffer, chunks, chunk, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(buffer, chunks, chunk, 0, 0, MPI_COMM_WORLD);
    seconds = now() - begin;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    munmap(buffer, (size_t)chunks * CHUNK);
  }
  MPI_Type_free(&chunk);
  return MPI_Finalize();
}
