/* A user's reduction starts a thread, which much later sends what both main threads are waiting for. */
#include <pthread.h>

#include "../scenario.h"

__attribute__((weak)) pthread_t start_in_pool(void (*function)(void));

static pthread_t sender;
static int has_sender;

static void send_later(void) {
  idle(LONG_WAIT_S);
  MPI_Send(&has_sender, 1, MPI_INT, neighbour(1), 0, MPI_COMM_WORLD);
}

static void start_sender(void* in, void* in_out, int* count, MPI_Datatype* type) {
  (void)in, (void)in_out, (void)count, (void)type;
  if (has_sender++ == 0) sender = start_in_pool(send_later);
}

int main(void) {
  int value = start_with_threads();
  MPI_Op operation;
  MPI_Op_create(start_sender, 1, &operation);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, operation, MPI_COMM_WORLD);
  CHECK(has_sender);
  MPI_Recv(&value, 1, MPI_INT, neighbour(1), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  pthread_join(sender, NULL);
  MPI_Op_free(&operation);
  return MPI_Finalize();
}
