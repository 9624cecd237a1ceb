/* patterns SEED STEPS WORK_US BYTES PATTERN...: in each step, the ranks work and communicate once in each
 * pattern. Work is sleep, and varies by a tenth between ranks and by a fifth between steps. Prints the
 * seconds that a step took. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, bytes;
static double work_us;
static char *out, *in;

static double around_one(double spread) { return 1 + spread * (2 * drand48() - 1); }
static void work(void) { usleep((useconds_t)(work_us * around_one(0.2))); }
static int if_present(int peer) { return peer >= 0 && peer < size ? peer : MPI_PROC_NULL; }

static void allreduce(void) {
  work();
  MPI_Allreduce(out, in, bytes, MPI_BYTE, MPI_BOR, WORLD);
}

static void iallreduce(void) {
  MPI_Request request;
  MPI_Iallreduce(out, in, bytes, MPI_BYTE, MPI_BOR, WORLD, &request);
  work();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void alltoall(void) {
  work();
  MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
}

static void rooted(void) {
  MPI_Bcast(out, bytes, MPI_BYTE, 0, WORLD);
  work();
  MPI_Reduce(out, in, bytes, MPI_BYTE, MPI_BOR, 0, WORLD);
}

static void ring(void) {
  const int next = (rank + 1) % size, last = (rank + size - 1) % size;
  work();
  MPI_Sendrecv(out, bytes, MPI_BYTE, next, 0, in, bytes, MPI_BYTE, last, 0, WORLD, MPI_STATUS_IGNORE);
}

static void halo(void) {
  const int peers[] = {if_present(rank - 1), if_present(rank + 1), if_present(rank - 3),
                       if_present(rank + 3)};
  MPI_Request requests[8];
  MPI_Status statuses[8];
  work();
  for (int i = 0; i < 4; i++) MPI_Irecv(in + i * bytes, bytes, MPI_BYTE, peers[i], 1, WORLD, &requests[i]);
  for (int i = 0; i < 4; i++) MPI_Isend(out, bytes, MPI_BYTE, peers[i], 1, WORLD, &requests[4 + i]);
  MPI_Waitall(8, requests, statuses);
}

/* Even and odd ranks send from different lines. */
static void even_odd(void) {
  work();
  for (int turn = 0; turn < 2; turn++) {
    const int peer = if_present(rank % 2 == turn ? rank + 1 : rank - 1);
    if (rank % 2 == 0) {
      MPI_Send(out, bytes, MPI_BYTE, peer, 2, WORLD);
      MPI_Recv(in, bytes, MPI_BYTE, peer, 2, WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(in, bytes, MPI_BYTE, peer, 2, WORLD, MPI_STATUS_IGNORE);
      MPI_Send(out, bytes, MPI_BYTE, peer, 2, WORLD);
    }
  }
}

static void pipeline(void) {
  MPI_Recv(in, bytes, MPI_BYTE, if_present(rank - 1), 3, WORLD, MPI_STATUS_IGNORE);
  work();
  MPI_Send(out, bytes, MPI_BYTE, if_present(rank + 1), 3, WORLD);
}

/* Rank 0 hands each result's sender another task. */
static void manager(void) {
  if (rank != 0) {
    work();
    MPI_Send(out, bytes, MPI_BYTE, 0, 4, WORLD);
    MPI_Recv(in, bytes, MPI_BYTE, 0, 4, WORLD, MPI_STATUS_IGNORE);
  }
  for (int task = 1; rank == 0 && task < size; task++) {
    MPI_Status status;
    MPI_Recv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, 4, WORLD, &status);
    MPI_Send(out, bytes, MPI_BYTE, status.MPI_SOURCE, 4, WORLD);
  }
}

/* Rank 0 only hands out work and collects it, from the same lines as its workers. */
static void collector(void) {
  MPI_Bcast(out, bytes, MPI_BYTE, 0, WORLD);
  if (rank != 0) work();
  MPI_Gather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, 0, WORLD);
}

static const struct {
  const char* name;
  void (*run)(void);
} patterns[] = {{"allreduce", allreduce}, {"iallreduce", iallreduce},
                {"alltoall", alltoall},   {"rooted", rooted},
                {"ring", ring},           {"halo", halo},
                {"even_odd", even_odd},   {"pipeline", pipeline},
                {"manager", manager},     {"collector", collector}};

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  srand48(atol(argv[1]) * 7919 + rank * 104729);
  const int steps = atoi(argv[2]);
  work_us = atof(argv[3]) * around_one(0.1);
  bytes = atoi(argv[4]);
  out = calloc(size + 4, bytes);
  in = calloc(size + 4, bytes);
  const double start = MPI_Wtime();
  for (int step = 0; step < steps; step++)
    for (int word = 5; word < argc; word++)
      for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (strcmp(argv[word], patterns[i].name) == 0) patterns[i].run();
  double own = MPI_Wtime() - start, longest = 0;
  MPI_Reduce(&own, &longest, 1, MPI_DOUBLE, MPI_MAX, 0, WORLD);
  if (rank == 0) printf("Loop time of %f on %d procs for %d steps\n", longest, size, steps);
  return MPI_Finalize();
}
