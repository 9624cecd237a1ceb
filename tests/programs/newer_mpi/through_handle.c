/* It reaches MPI as ctypes does, by the path in its argument. Both ranks receive first. */
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>

#define LOOK_UP(name) ((__typeof__(name)*)dlsym(library, #name))

int main(int count, char** arguments) {
  void* library = dlopen(arguments[count - 1], RTLD_LAZY);
  int rank = 0, value = 0;
  LOOK_UP(MPI_Init)(NULL, NULL);
  LOOK_UP(MPI_Comm_rank)(MPI_COMM_WORLD, &rank);
  __typeof__(MPI_Recv_c)* receive = LOOK_UP(MPI_Recv_c);
  receive(&value, 1, MPI_INT, 1 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: cause */
  return LOOK_UP(MPI_Finalize)();
}
