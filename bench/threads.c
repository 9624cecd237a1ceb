/* The stream of rate.c under MPI_THREAD_MULTIPLE. Two threads of each rank carry it in turn, since with all
 * four at once the library's own locks, and the scheduler, would decide the time. Prints the time for each
 * MPI call, in nanoseconds. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 2, WINDOW = 64, WARM_UP = 500, ROUNDS = 2500, CALLS_A_ROUND = WINDOW + 2 };

static pthread_barrier_t turn;
static int rank;
static double seconds;

static void stream(int tag) {
  double words[WINDOW] = {0}, start = 0;
  MPI_Request requests[WINDOW];
  for (int round = -WARM_UP; round < ROUNDS; round++) {
    if (round == 0) start = MPI_Wtime();
    for (int i = 0; i < WINDOW; i++) {
      if (rank == 0) MPI_Isend(&words[i], 1, MPI_DOUBLE, 1, tag, MPI_COMM_WORLD, &requests[i]);
      if (rank == 1) MPI_Irecv(&words[i], 1, MPI_DOUBLE, 0, tag, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Recv(words, 1, MPI_DOUBLE, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(words, 1, MPI_DOUBLE, 0, tag, MPI_COMM_WORLD);
  }
  seconds += MPI_Wtime() - start;
}

static void* take_turns(void* own) {
  for (int thread = 0; thread < THREADS; thread++) {
    if (thread == *(const int*)own) stream(thread);
    pthread_barrier_wait(&turn);
  }
  return NULL;
}

int main(void) {
  int level = 0, numbers[THREADS] = {0, 1};
  pthread_t second;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  pthread_barrier_init(&turn, NULL, THREADS);
  pthread_create(&second, NULL, take_turns, &numbers[1]);
  take_turns(&numbers[0]);
  pthread_join(second, NULL);
  if (rank == 0) printf("figure %f\n", seconds / THREADS / ROUNDS / CALLS_A_ROUND * 1e9);
  return MPI_Finalize();
}
