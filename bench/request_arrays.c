/* Prints the processor time of three calls on 4,000 receives of one rank, in nanoseconds: a test that finds
 * nothing, each of the waits that take them one by one, and a wait that takes them all. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

enum { RECEIVES = 4000, TESTS = 1000, ROUNDS = 9 };

static MPI_Request requests[RECEIVES];

static double used_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

static void post_receives(void) {
  static int words[RECEIVES];
  for (int i = 0; i < RECEIVES; i++) MPI_Irecv(&words[i], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
}

static void send_all(void) {
  for (int i = 0; i < RECEIVES; i++) MPI_Send(&i, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

int main(void) {
  static int indices[RECEIVES];
  double testall = 0, waitany = 0, waitsome = 0;
  int found = 0;
  MPI_Init(NULL, NULL);
  for (int round = 0; round < ROUNDS; round++) {
    post_receives();
    testall -= used_ns();
    for (int i = 0; i < TESTS; i++) MPI_Testall(RECEIVES, requests, &found, MPI_STATUSES_IGNORE);
    testall += used_ns();
    send_all();
    waitany -= used_ns();
    for (int i = 0; i < RECEIVES; i++) MPI_Waitany(RECEIVES, requests, &found, MPI_STATUS_IGNORE);
    waitany += used_ns();
    post_receives();
    send_all();
    waitsome -= used_ns();
    MPI_Waitsome(RECEIVES, requests, &found, indices, MPI_STATUSES_IGNORE);
    waitsome += used_ns();
  }
  printf("MPI_Testall %f\nMPI_Waitany %f\nMPI_Waitsome %f\n", testall / ROUNDS / TESTS,
         waitany / ROUNDS / RECEIVES, waitsome / ROUNDS);
  return MPI_Finalize();
}
