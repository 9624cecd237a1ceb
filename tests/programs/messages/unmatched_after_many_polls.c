/* Rank 1 polls from the same lines for one message after another, each of which is sent only once it has
 * polled in vain. The last is never sent. */
#include "../scenario.h"

enum { IN_VAIN = 5, LAST = 6, GO = 100, NEVER = 77 };

static void release_at(int turn) {
  if (turn == IN_VAIN) MPI_Send(&turn, 1, MPI_INT, 0, GO, MPI_COMM_WORLD);
}

static void probe_for(int tag, int other_tag) {
  int found = 0;
  for (int turn = 0; !found; turn++) {
    MPI_Iprobe(0, turn < IN_VAIN ? other_tag : tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    release_at(turn);
  }
  MPI_Recv(&found, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void test_for_any(void) {
  int word = 0, found = 0, index = 0;
  MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[2]);
  for (int turn = 0; !found; turn++) {
    MPI_Testany(3, requests, &index, &found, MPI_STATUS_IGNORE);
    release_at(turn);
  }
  CHECK(index == 2 && requests[2] == MPI_REQUEST_NULL);
}

/* Between its tests of one request, it tests another once. */
static void test_for_ever(void) {
  int words[2], found = 0;
  MPI_Request requests[2];
  MPI_Probe(0, LAST, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Irecv(&words[0], 1, MPI_INT, 0, NEVER, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(&words[1], 1, MPI_INT, 0, LAST, MPI_COMM_WORLD, &requests[1]);
  for (long turn = 0;; turn++) {
    const int is_other = turn >= IN_VAIN && requests[1] != MPI_REQUEST_NULL;
    MPI_Test(&requests[is_other], &found, MPI_STATUS_IGNORE); /* here: cause */
  }
}

int main(void) {
  const int rank = start();
  for (int tag = 0, word = 0; tag < LAST; tag++) {
    if (rank == 1) tag % 2 ? probe_for(tag, NEVER) : test_for_any();
    if (rank == 0) MPI_Recv(&word, 1, MPI_INT, 1, GO, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, tag, MPI_COMM_WORLD);
  }
  if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, LAST, MPI_COMM_WORLD);
  if (rank == 1) test_for_ever();
  return MPI_Finalize();
}
