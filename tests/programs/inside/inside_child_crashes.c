/* The child of rank 1 touches a page that fork() has left out, as libibverbs has it do with registered
 * memory. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "../scenario.h"

int main(void) {
  if (start() == 1) {
    volatile char* page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(madvise((void*)page, 8192, MADV_DONTFORK) == 0);
    const pid_t child = fork();
    if (child == 0) _exit(*page);
    int status = 0;
    waitpid(child, &status, 0); /* here: cause */
    if (status != 0) MPI_Abort(MPI_COMM_WORLD, 3);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
