/* Correct uses of three ranks that look like defects. */
#include "parts.h"

static double data[64];
static MPI_Status statuses[16];

static void like_signatures(int rank, MPI_Comm comm) {
  MPI_Datatype column = column_of(4, MPI_DOUBLE), record = int_and(MPI_DOUBLE);
  MPI_Datatype sent[] = {column, MPI_INT, MPI_DOUBLE, MPI_FLOAT, MPI_2INT};
  MPI_Datatype received[] = {MPI_DOUBLE, record, MPI_BYTE, MPI_INT, MPI_INT};
  for (int i = 0; i < 5; i++) {
    if (rank == 0) MPI_Send(data, i == 3 ? 0 : 1, sent[i], 1, 0, comm);
    if (rank == 1) MPI_Recv(data, 8, received[i], 0, 0, comm, statuses);
  }
  MPI_Bcast(data, rank == 0 ? 1 : 4, rank == 0 ? column : MPI_DOUBLE, 0, comm);
  MPI_Bcast(data, rank == 0 ? 8 : 1, rank == 0 ? MPI_BYTE : MPI_DOUBLE, 0, comm);
  MPI_Type_free(&column);
  MPI_Type_free(&record);
}

/* The library gives each new datatype the handle of the last. */
static void handle_used_again(int rank, MPI_Comm comm) {
  for (int step = 0; step < 40; step++) {
    MPI_Datatype element = step % 2 == 0 ? MPI_INT : MPI_DOUBLE, column = column_of(2, element);
    if (rank == 0) MPI_Send(data, 1, column, 2, step, comm);
    if (rank == 2) MPI_Recv(data, 2, element, 0, step, comm, statuses);
    MPI_Type_free(&column);
  }
}

static void completed_out_of_order(int rank, MPI_Comm comm) {
  MPI_Request requests[2];
  if (rank == 0) MPI_Send(data, 1, MPI_INT, 1, 0, comm);
  if (rank == 0) MPI_Send(data, 1, MPI_DOUBLE, 1, 0, comm);
  if (rank != 1) return;
  MPI_Irecv(data, 1, MPI_INT, 0, 0, comm, requests);
  MPI_Irecv(data + 1, 1, MPI_DOUBLE, 0, 0, comm, requests + 1);
  MPI_Wait(requests + 1, statuses);
  MPI_Wait(requests, statuses);
}

/* A receive is always posted, also at the point where the history begins. */
static void posted_ahead(int rank, MPI_Comm comm) {
  MPI_Request request;
  MPI_Irecv(data, 1, MPI_INT, (rank + 2) % 3, 0, comm, &request);
  for (int step = 0; step < 6; step++) {
    if (step == 2) outlast_history();
    MPI_Send(data + 1, 1, MPI_INT, (rank + 1) % 3, 0, comm);
    MPI_Wait(&request, statuses);
    MPI_Irecv(data, 1, MPI_INT, (rank + 2) % 3, step < 5 ? 0 : 1, comm, &request);
  }
  MPI_Cancel(&request);
  MPI_Wait(&request, statuses);
}

static void all_ways_to_complete(int rank, MPI_Comm comm) {
  enum { COUNT = 12 };
  for (int way = 0; way < 6; way++) {
    MPI_Request requests[COUNT], one;
    int done = 0, indices[COUNT];
    for (int i = 0; i < COUNT; i++) {
      MPI_Isend(data, 1, MPI_INT, (rank + 1) % 3, way, comm, &one);
      requests[i] = one;
    }
    for (int i = 0; i < COUNT; i++) MPI_Recv(data + 1, 1, MPI_INT, (rank + 2) % 3, way, comm, statuses);
    if (way == 0) MPI_Waitall(COUNT, requests, statuses);
    while (way == 1 && !done) MPI_Testall(COUNT, requests, &done, statuses);
    while (way == 2 && done != MPI_UNDEFINED) MPI_Waitsome(COUNT, requests, &done, indices, statuses);
    while (way == 3 && done != MPI_UNDEFINED) MPI_Waitany(COUNT, requests, &done, statuses);
    for (int i = 0; way == 4 && i < COUNT; i += done) MPI_Test(requests + i, &done, statuses);
    for (int i = 0; way == 5 && i < COUNT; i++) MPI_Request_free(requests + i);
  }
  MPI_Barrier(comm);
}

/* One send stays open while another is waited for. */
static void send_left_open(int rank, MPI_Comm comm) {
  MPI_Request late, early[2];
  MPI_Send_init(data, 1, MPI_INT, (rank + 1) % 3, 1, comm, &late);
  for (int step = 0; step < 3; step++) {
    MPI_Start(&late);
    MPI_Irecv(data + 1, 1, MPI_INT, (rank + 2) % 3, 0, comm, early);
    MPI_Isend(data, 1, MPI_INT, (rank + 1) % 3, 0, comm, early + 1);
    MPI_Waitall(2, early, statuses);
    MPI_Recv(data + 1, 1, MPI_INT, (rank + 2) % 3, 1, comm, statuses);
    MPI_Wait(&late, statuses);
    data[0]++;
  }
  MPI_Wait(&late, statuses);
  MPI_Request_free(&late);
}

static void interleaved_columns(int rank, MPI_Comm comm) {
  MPI_Datatype column = column_of(4, MPI_DOUBLE);
  MPI_Sendrecv(data, 1, column, (rank + 1) % 3, 0, data + 1, 1, column, (rank + 2) % 3, 0, comm, statuses);
  MPI_Allreduce(MPI_IN_PLACE, data, 4, MPI_DOUBLE, MPI_SUM, comm);
  MPI_Reduce(data, rank == 0 ? data + 4 : data, 4, MPI_DOUBLE, MPI_MAX, 0, comm);
  MPI_Type_free(&column);
}

/* The second sender waits until it hears that the first message has been received. */
static void wildcards_in_turn(int rank, MPI_Comm comm) {
  for (int sender = 1; sender < 3; sender++) {
    if (rank == 0) MPI_Send(data, 1, MPI_INT, sender, 1, comm);
    if (rank == sender) MPI_Recv(data, 1, MPI_INT, 0, 1, comm, statuses);
    if (rank == sender) MPI_Send(data, 1, MPI_INT, 0, 0, comm);
    if (rank == 0) MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, statuses);
  }
}

static void epochs_of_all_kinds(int rank, MPI_Comm comm) {
  void* base = NULL;
  MPI_Win window;
  MPI_Group all;
  MPI_Comm_group(comm, &all);
  MPI_Win_allocate(64, 8, MPI_INFO_NULL, comm, &base, &window);
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  MPI_Put(data, 1, MPI_DOUBLE, 0, rank, 1, MPI_DOUBLE, window);
  MPI_Accumulate(data, 1, MPI_DOUBLE, 0, 4, 1, MPI_DOUBLE, MPI_SUM, window);
  MPI_Win_fence(0, window);
  MPI_Get(data + 1, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
  MPI_Win_fence(0, window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
  for (int step = 0; step < 3; step++, data[0]++) {
    MPI_Put(data, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, window);
    MPI_Win_flush(1, window);
  }
  MPI_Win_unlock(1, window);
  MPI_Barrier(comm);
  MPI_Win_post(all, 0, window);
  MPI_Win_start(all, 0, window);
  MPI_Put(data, 1, MPI_DOUBLE, 2, rank, 1, MPI_DOUBLE, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  MPI_Win_free(&window);
  MPI_Group_free(&all);
}

int main(int argc, char** argv) {
  (void)argc;
  const Part parts[] = {PART(like_signatures),     PART(handle_used_again),    PART(completed_out_of_order),
                        PART(posted_ahead),        PART(all_ways_to_complete), PART(send_left_open),
                        PART(interleaved_columns), PART(wildcards_in_turn),    PART(epochs_of_all_kinds)};
  return run_parts(parts, sizeof parts / sizeof *parts, argv);
}
