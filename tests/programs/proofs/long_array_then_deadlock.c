/* Rank 0 works through a long array of receives in every way, and rearranges it between the calls. Only if
 * each message was counted once is the wait for the last one proven. With `poll`, it tests two arrays in
 * turn. */
#include "../scenario.h"

enum { SLOTS = 40, ROUNDS = 400 };

static MPI_Request requests[SLOTS];
static int cells[ROUNDS + SLOTS], posted;

static void post(int slot) {
  const int source = posted % 3 == 0 ? MPI_ANY_SOURCE : 1;
  if (posted < ROUNDS)
    MPI_Irecv(&cells[posted], 1, MPI_INT, source, posted % 5, MPI_COMM_WORLD, &requests[slot]);
  posted++;
}

static void take_some(int step) {
  int count = 1, flag = 0, slots[SLOTS] = {step % SLOTS};
  if (step % 5 == 0) MPI_Waitany(SLOTS, requests, slots, MPI_STATUS_IGNORE);
  if (step % 5 == 1) MPI_Testany(SLOTS - step % 7, requests, slots, &flag, MPI_STATUS_IGNORE);
  if (step % 5 == 2) MPI_Wait(&requests[slots[0]], MPI_STATUS_IGNORE);
  if (step % 5 == 3) MPI_Testsome(SLOTS / 4, requests, &count, slots, MPI_STATUSES_IGNORE);
  if (step % 5 == 4) {
    const MPI_Request first = requests[0];
    requests[0] = requests[SLOTS - 1];
    requests[SLOTS - 1] = first;
    MPI_Waitsome(SLOTS, requests, &count, slots, MPI_STATUSES_IGNORE);
  }
  for (int slot = 0; slot < SLOTS; slot++)
    if (requests[slot] == MPI_REQUEST_NULL) post(slot);
}

int main(int count, char** arguments) {
  int flag = 0, slot = 0;
  (void)arguments;
  if (start() == 1) {
    for (int i = 0; i < ROUNDS; i++) MPI_Ssend(&i, 1, MPI_INT, 0, i % 5, MPI_COMM_WORLD);
    MPI_Recv(&flag, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here: stuck */
  }
  for (int i = 0; i < SLOTS; i++) post(i);
  for (int step = 0; posted < ROUNDS; step++) take_some(step);
  while (!flag) MPI_Testall(SLOTS, requests, &flag, MPI_STATUSES_IGNORE);
  /* The channel is one that has carried messages, so a count that is off would show this receive as matched.
   */
  MPI_Irecv(cells, 1, MPI_INT, 1, 3, MPI_COMM_WORLD, &requests[5]); /* here: post */
  while (count > 1)
    for (int half = 0; half < SLOTS; half += SLOTS / 2)
      MPI_Testany(SLOTS / 2, requests + half, &slot, &flag, MPI_STATUS_IGNORE);
  MPI_Waitany(SLOTS, requests, &slot, MPI_STATUS_IGNORE); /* here: cause */
  return MPI_Finalize();
}
