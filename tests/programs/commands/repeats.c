/* Each rank makes the frequent calls to itself, again and again from the same places, and varies whatever the
 * recorder may have remembered. Then rank 0 waits for one message more than rank 1 has streamed to it. */
#include "../scenario.h"

enum { ROUNDS = 240, PHASE = 20, DEPTHS = 60, STREAMED = 2000, WORDS = 8 };

static int self, sent[WORDS], received[WORDS];

static void messages(int round, MPI_Comm comm, MPI_Datatype type) {
  const int own = rank_in(comm), tag = round / 7, count = round % 11 == 0 ? 0 : 1 + round / PHASE % 2;
  const int any_source = round % 13 == 0 ? MPI_ANY_SOURCE : own,
            any_tag = round % 17 == 0 ? MPI_ANY_TAG : tag;
  MPI_Request requests[3];
  MPI_Irecv(received, count, type, any_source, any_tag, comm, &requests[0]);
  MPI_Isend(sent, count, type, own, tag, comm, &requests[1]);
  MPI_Isend(sent, count, type, MPI_PROC_NULL, tag, comm, &requests[2]);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  MPI_Irecv(received, count, type, own, tag, comm, &requests[0]);
  MPI_Ssend(sent, count, type, own, tag, comm);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Isend(sent, count, type, own, tag, comm, &requests[0]);
  MPI_Recv(received, count, type, any_source, any_tag, comm, MPI_STATUS_IGNORE);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Sendrecv(sent, count, type, own, tag, received, count, type, any_source, any_tag, comm,
               MPI_STATUS_IGNORE);
}

static void collectives(int round, MPI_Comm alone) {
  MPI_Allreduce(sent, received, round / PHASE % 3, MPI_INT, round / 9 % 2 ? MPI_SUM : MPI_MAX, alone);
  MPI_Reduce(sent, received, 1, round / 6 % 2 ? MPI_INT : MPI_SHORT, MPI_SUM, 0, alone);
  MPI_Bcast(sent, 2, MPI_INT, 0, alone);
  MPI_Barrier(alone);
}

static void accesses(int round, MPI_Win window) {
  const int count = 1 + round / PHASE % 2;
  MPI_Put(sent, count, MPI_INT, self, round / PHASE, count, MPI_INT, window);
  MPI_Win_flush(self, window);
  if (round % 3 == 0) MPI_Get(received, 1, MPI_INT, self, 0, 1, MPI_INT, window);
  MPI_Win_flush(self, window);
}

/* The last call has a tag that MPI rejects. */
static void failing_sends(MPI_Comm comm) {
  for (int tag = 2; tag >= -10; tag = tag == 0 ? -10 : tag - 1) {
    MPI_Request request;
    if (tag >= 0) MPI_Irecv(received, 1, MPI_INT, 0, tag, comm, &request);
    CHECK((MPI_Send(sent, 1, MPI_INT, 0, tag, comm) == MPI_SUCCESS) == (tag >= 0));
    if (tag >= 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

/* Each depth needs descriptors of its own, which is more than a small tape has. */
static void descend(int depth, MPI_Comm alone) {
  for (int again = 0; again < 2; again++) messages(depth, alone, MPI_INT);
  if (depth < DEPTHS) descend(depth + 1, alone);
}

int main(void) {
  self = start();
  MPI_Comm stream = named_copy(MPI_COMM_WORLD, "stream");
  MPI_Win window = int_window();
  MPI_Win_lock_all(0, window);
  MPI_Request persistent[2];
  MPI_Recv_init(received, 1, MPI_INT, self, 1, MPI_COMM_WORLD, &persistent[0]);
  MPI_Send_init(sent, 1, MPI_INT, self, 1, MPI_COMM_WORLD, &persistent[1]);
  for (int phase = 0; phase < ROUNDS / PHASE; phase++) {
    /* The library gives these the handles of the last phase again. */
    MPI_Comm alone;
    MPI_Datatype derived;
    MPI_Comm_dup(MPI_COMM_SELF, &alone);
    MPI_Comm_set_errhandler(alone, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(1 + phase % 3, MPI_INT, &derived);
    MPI_Type_commit(&derived);
    for (int round = phase * PHASE; round < (phase + 1) * PHASE; round++) {
      messages(round, MPI_COMM_WORLD, round % 2 ? derived : MPI_INT);
      messages(round, alone, MPI_INT);
      collectives(round, alone);
      accesses(round, window);
      MPI_Startall(2, persistent);
      MPI_Waitall(2, persistent, MPI_STATUSES_IGNORE);
    }
    failing_sends(alone);
    if (phase == 1) descend(0, alone);
    MPI_Type_free(&derived);
    MPI_Comm_free(&alone);
  }
  MPI_Win_unlock_all(window);
  for (int i = 0; i < STREAMED + (self == 0); i++) {
    if (self == 0) MPI_Recv(received, 1, MPI_INT, 1, 5, stream, MPI_STATUS_IGNORE); /* here: cause */
    if (self == 1) MPI_Send(sent, 1, MPI_INT, 0, 5, stream);
  }
  MPI_Recv(received, 1, MPI_INT, 0, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
