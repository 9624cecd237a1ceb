/* One rank does each piece of work until it is warm, prints its name, and does it once more between two
 * SIGUSR1s. */
#include <signal.h>

#include "../scenario.h"

enum { WARM_UP = 20, LONG_ARRAY = 200 };

static int word, found;
static MPI_Request idle_receives[LONG_ARRAY], exchange[2];
static MPI_Win window;

static void blocking(void) {
  MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Recv(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void nonblocking(void) {
  MPI_Request requests[2];
  MPI_Irecv(&found, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void persistent(void) {
  MPI_Startall(2, exchange);
  MPI_Waitall(2, exchange, MPI_STATUSES_IGNORE);
}

static void put_and_flush(void) {
  MPI_Put(&word, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_flush(0, window);
}

static void allreduce(void) { MPI_Allreduce(&word, &found, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); }
static void test(void) { MPI_Test(idle_receives, &found, MPI_STATUS_IGNORE); }
static void iprobe(void) { MPI_Iprobe(0, 2, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE); }
static void test_long_array(void) { MPI_Testall(LONG_ARRAY, idle_receives, &found, MPI_STATUSES_IGNORE); }

static void mark(const char* name, void (*work)(void)) {
  printf("%s ", name);
  fflush(stdout);
  for (int round = 0; round <= WARM_UP; round++) {
    if (round == WARM_UP) raise(SIGUSR1);
    work();
  }
  raise(SIGUSR1);
}

#define MARK(work) mark(#work, work)

int main(void) {
  static int cells[LONG_ARRAY];
  start();
  window = int_window();
  MPI_Win_lock_all(0, window);
  MPI_Recv_init(&found, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &exchange[0]);
  MPI_Send_init(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &exchange[1]);
  MARK(blocking), MARK(nonblocking), MARK(persistent), MARK(put_and_flush), MARK(allreduce);
  for (int i = 0; i < LONG_ARRAY; i++)
    MPI_Irecv(&cells[i], 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &idle_receives[i]);
  MARK(test), MARK(iprobe), MARK(test_long_array);
  for (int i = 0; i < LONG_ARRAY; i++) MPI_Send(&word, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
  MPI_Waitall(LONG_ARRAY, idle_receives, MPI_STATUSES_IGNORE);
  for (int i = 0; i < 2; i++) MPI_Request_free(&exchange[i]);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
