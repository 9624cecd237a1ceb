/* Two ranks under MPI_THREAD_MULTIPLE, whose threads each use their own tag. The argument is one of:
 *   exchange   all threads trade messages with the other rank
 *   deadlock   all threads receive first
 *   late       the same, but rank 0's main thread sends everything once it has passed the gate */
#include <pthread.h>
#include <string.h>

#include "../handshake.h"

enum { kThreads = 3, kRounds = 20 };

static int peer;

static void* exchange(void* tag_pointer) {
  const int tag = *(int*)tag_pointer;
  for (int round = 0; round < kRounds; round++) {
    int got = -1;
    MPI_Sendrecv(&round, 1, MPI_INT, peer, tag, &got, 1, MPI_INT, peer, tag, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    if (got != round) abort();
  }
  return NULL;
}

static void* receive_first(void* tag_pointer) {
  const int tag = *(int*)tag_pointer;
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: recv */
  if (peer == 0) MPI_Send(&value, 1, MPI_INT, peer, tag, MPI_COMM_WORLD);
  return NULL;
}

int main(int argc, char** argv) {
  int level = 0;
  int tags[kThreads];
  pthread_t threads[kThreads];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  if (level != MPI_THREAD_MULTIPLE) return EXIT_FAILURE;
  peer = 1 - world_rank();
  for (int i = 0; i < kThreads; i++) {
    tags[i] = i;
    pthread_create(&threads[i], NULL, strcmp(argv[1], "exchange") == 0 ? exchange : receive_first, &tags[i]);
  }
  if (strcmp(argv[1], "late") == 0 && peer == 1) {
    pass_gate();
    for (int tag = 0; tag < kThreads; tag++) MPI_Send(&tag, 1, MPI_INT, peer, tag, MPI_COMM_WORLD);
  }
  for (int i = 0; i < kThreads; i++) pthread_join(threads[i], NULL);
  MPI_Finalize();
  return 0;
}
