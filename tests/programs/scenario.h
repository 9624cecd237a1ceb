/* What the scenarios share. Their right answers are in the answers.py beside them, which names a line by
 * the marker in its comment. Calls that a finding may point at stay in the scenario itself. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Well over the time in which a hang is proven. */
#ifndef LONG_WAIT_S
#define LONG_WAIT_S 4
#endif

/* Too many bytes for any library to buffer, so a send waits for its receive. */
enum { PAST_EAGER = 1 << 20 };

#define CHECK(condition)                                                  \
  do {                                                                    \
    if (!(condition)) {                                                   \
      fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
      abort();                                                            \
    }                                                                     \
  } while (0)

static inline int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static inline int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

/* The world rank that is `steps` further round the ring. */
static inline int neighbour(int steps) {
  const int size = size_of(MPI_COMM_WORLD);
  return (rank_in(MPI_COMM_WORLD) + size + steps) % size;
}

/* Returns the world rank. */
static inline int start(void) {
  MPI_Init(NULL, NULL);
  return rank_in(MPI_COMM_WORLD);
}

static inline int start_with_threads(void) {
  int provided = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  CHECK(provided == MPI_THREAD_MULTIPLE);
  return rank_in(MPI_COMM_WORLD);
}

static inline MPI_Comm named_copy(MPI_Comm comm, const char* name) {
  MPI_Comm copy;
  MPI_Comm_dup(comm, &copy);
  MPI_Comm_set_name(copy, name);
  return copy;
}

/* Joins the even world ranks to the odd ones. World rank r is rank r / 2 of its side. */
static inline MPI_Comm even_to_odd(const char* name) {
  const int rank = rank_in(MPI_COMM_WORLD);
  MPI_Comm side, bridge;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &side);
  MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, 1 - rank % 2, 99, &bridge);
  MPI_Comm_set_name(bridge, name);
  MPI_Comm_free(&side);
  return bridge;
}

static inline MPI_Group group_of(int count, const int* world_ranks) {
  MPI_Group world, group;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, count, world_ranks, &group);
  MPI_Group_free(&world);
  return group;
}

/* A window of sixteen ints on every rank. */
static inline MPI_Win int_window(void) {
  int* cells = NULL;
  MPI_Win window;
  MPI_Win_allocate(16 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
  for (int i = 0; i < 16; i++) cells[i] = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  return window;
}

static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* Uses the processor, and calls no MPI. */
static inline double compute(double seconds) {
  double sum = 0;
  for (const double end = now() + seconds; now() < end;)
    for (int i = 1; i < 100000; i++) sum += 1.0 / i;
  return sum;
}

/* Sleeps for the whole time, whatever signals arrive. */
static inline void idle(int seconds) {
  struct timespec left = {.tv_sec = seconds};
  while (nanosleep(&left, &left) != 0) continue;
}
