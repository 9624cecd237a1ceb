/* budgeted [threads]: one rank does each piece of work until it is in a burst, prints its name, and does it
 * once more between two SIGUSR1s. With `threads`, nine other threads have called MPI before. */
#include <pthread.h>
#include <signal.h>

#include "../handshake.h"
#include "../scenario.h"

/* A try may be upset by the end of a block, or by the scheduler. */
enum { TRIES = 4, WARM_UP = 300, TAGS_TO_FILL = 12000, LONG_ARRAY = 200, OTHER_THREADS = 9 };

static int word, found, step;
static MPI_Request idle_receives[LONG_ARRAY], exchange[2];
static MPI_Win window;
static pthread_barrier_t meeting;

static void blocking(void) {
  MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Recv(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void exchange_under(int tag) {
  MPI_Request requests[2];
  MPI_Irecv(&found, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(&word, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void nonblocking(void) { exchange_under(0); }
static void new_tag(void) { exchange_under(100 + step++); }

static void send_receive(void) {
  MPI_Sendrecv(&word, 1, MPI_INT, 0, 0, &found, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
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

/* Each try is at another depth of the stack, in case two descriptors compete for one slot. */
static void mark(const char* name, void (*work)(void), int tries) {
  printf("%s ", name);
  fflush(stdout);
  for (int round = 0; round <= WARM_UP + tries; round++) {
    if (round == WARM_UP + tries) raise(SIGUSR1);
    work();
  }
  raise(SIGUSR1);
  if (tries > 1) mark(name, work, tries - 1);
}

#define MARK(work) mark(#work, work, TRIES)

static void* call_and_stay(void* is_first) {
  if (is_first != NULL) start_with_threads();
  pthread_barrier_wait(&meeting);
  int is_there = 0;
  MPI_Iprobe(0, 2, MPI_COMM_WORLD, &is_there, MPI_STATUS_IGNORE);
  pthread_barrier_wait(&meeting);
  pthread_barrier_wait(&meeting);
  if (is_first != NULL) MPI_Finalize();
  return NULL;
}

static void work_as_tenth_thread(void) {
  pthread_t threads[OTHER_THREADS];
  pthread_barrier_init(&meeting, NULL, OTHER_THREADS + 1);
  for (int i = 0; i < OTHER_THREADS; i++)
    pthread_create(&threads[i], NULL, call_and_stay, i == 0 ? &word : NULL);
  pthread_barrier_wait(&meeting);
  pthread_barrier_wait(&meeting);
  pass_gate();
  MARK(blocking), MARK(nonblocking);
  pthread_barrier_wait(&meeting);
  for (int i = 0; i < OTHER_THREADS; i++) pthread_join(threads[i], NULL);
}

static void work_alone(void) {
  static int cells[LONG_ARRAY];
  start();
  pass_gate();
  window = int_window();
  MPI_Win_lock_all(0, window);
  MPI_Recv_init(&found, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &exchange[0]);
  MPI_Send_init(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &exchange[1]);
  MARK(blocking), MARK(nonblocking), MARK(send_receive), MARK(persistent), MARK(put_and_flush),
      MARK(allreduce);
  while (step < TAGS_TO_FILL) new_tag();
  MARK(new_tag);
  for (int i = 0; i < LONG_ARRAY; i++)
    MPI_Irecv(&cells[i], 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &idle_receives[i]);
  MARK(test), MARK(iprobe), MARK(test_long_array);
  for (int i = 0; i < LONG_ARRAY; i++) MPI_Send(&word, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
  MPI_Waitall(LONG_ARRAY, idle_receives, MPI_STATUSES_IGNORE);
  for (int i = 0; i < 2; i++) MPI_Request_free(&exchange[i]);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Finalize();
}

int main(int count, char** arguments) {
  (void)arguments;
  count > 1 ? work_as_tenth_thread() : work_alone();
}
