/* Libraries whose own names meet those of the recorder's wrappers. */
#if defined(OPTIONAL)
__attribute__((weak)) int MPI_Init(void*, void*);

int solve(void) { return MPI_Init != 0; }
#elif defined(STAND_IN)
int MPI_Init(void* count, void* arguments) { return count != arguments; }
int MPI_Barrier(int comm) { return -comm; }

int solve(void) { return MPI_Init(0, 0) + MPI_Barrier(1); }
#elif defined(NAMESAKE)
int rdma_connect(int host, int port, int tries) { return host + port + tries; }

int solve(void) { return rdma_connect(1, 20, 300); }
#else
#include <mpi.h>

#ifdef OWN_NAMES
int wait = 1, sigset = 1;
#else
static int wait, sigset;
#endif

int solve(void) {
  int size = 0;
  MPI_Init(0, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  wait += size;
  MPI_Finalize();
  return wait + sigset;
}
#endif
