/* A collective write to a slow file system, which this program plays by standing in front of the C library.
 */
#include <sys/syscall.h>
#include <sys/uio.h>

#include "../scenario.h"

static int slow, delayed;

static void delay_once(void) {
  if (slow && !delayed++) idle(LONG_WAIT_S);
}

ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  delay_once();
  return syscall(SYS_pwrite64, file, data, bytes, offset);
}

ssize_t pwritev(int file, const struct iovec* parts, int count, off_t offset) {
  delay_once();
  return syscall(SYS_pwritev, file, parts, count, offset, 0);
}

int main(void) {
  const int rank = start();
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "restart.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  slow = rank == 0;
  MPI_File_write_at_all(file, rank * sizeof rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(delayed || !slow);
  MPI_File_close(&file);
  return MPI_Finalize();
}
