/* burst THREADS: threads send to their own rank as fast as they can, each under its own tag. Each says when
 * it has done a first burst, waits at the gate, and then goes on for ever. A single thread waits once more,
 * after one round. */
#include <pthread.h>

#include "../handshake.h"
#include "../scenario.h"

enum { FIRST_BURST = 10000, MOST_THREADS = 16 };

static int threads;

static void* exchange(void* own_tag) {
  const int tag = *(const int*)own_tag;
  int word = 0;
  for (long round = 0;; round++) {
    if (round == FIRST_BURST) {
      SAY("resting\n");
      pass_gate();
    }
    MPI_Request request;
    MPI_Isend(&tag, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &request);
    MPI_Recv(&word, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (round == FIRST_BURST && threads == 1) {
      SAY("resumed\n");
      pass_gate();
    }
    if (round == 2L * FIRST_BURST) SAY("racing\n");
  }
  return NULL;
}

int main(int count, char** arguments) {
  static int tags[MOST_THREADS];
  threads = count > 1 ? (int)strtol(arguments[1], NULL, 10) : 1;
  threads > 1 ? start_with_threads() : start();
  for (int i = 1; i < threads; i++) {
    pthread_t thread;
    tags[i] = i;
    pthread_create(&thread, NULL, exchange, &tags[i]);
  }
  exchange(tags);
}
