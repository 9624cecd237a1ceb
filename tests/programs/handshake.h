/* How a program keeps in step with its test, which reads its stdout and holds a FIFO called "gate". */
#pragma once

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static inline int world_rank(void) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

static inline int world_size(void) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

/* One write for each line, so that the lines of several ranks do not mix. */
#define SAY(...)         \
  do {                   \
    printf(__VA_ARGS__); \
    fflush(stdout);      \
  } while (0)

/* Blocks in read() until the test opens the gate. */
static inline void pass_gate(void) {
  char ticket = 0;
  const int gate = open("gate", O_RDONLY);
  SAY("at the gate\n");
  if (read(gate, &ticket, 1) != 1) { /* here: read */
    perror("gate");
    _exit(EXIT_FAILURE);
  }
  close(gate);
}
