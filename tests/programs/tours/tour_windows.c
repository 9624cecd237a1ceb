/* Every kind of window, of epoch and of remote access. */
#include "tour.h"

static int rank, left, right, got;

static void active_target(MPI_Win window) {
  MPI_Group origin = group_of(1, &left), target = group_of(1, &right);
  MPI_Win_fence(0, window);
  MPI_Put(&rank, 1, MPI_INT, right, 0, 1, MPI_INT, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  for (int polling = 0; polling < 2; polling++) {
    MPI_Win_post(origin, 0, window);
    MPI_Win_start(target, 0, window);
    MPI_Get(&got, 1, MPI_INT, right, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
    if (!polling) MPI_Win_wait(window);
    for (int done = !polling; !done;) MPI_Win_test(window, &done);
    CHECK(got == rank);
  }
  MPI_Group_free(&origin);
  MPI_Group_free(&target);
}

static void passive_target(MPI_Win window) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  MPI_Accumulate(&rank, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_flush_local(0, window);
  MPI_Get_accumulate(&rank, 1, MPI_INT, &got, 1, MPI_INT, 0, 2, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_flush(0, window);
  MPI_Win_unlock(0, window);
  MPI_Barrier(MPI_COMM_WORLD);

  MPI_Request requests[4];
  MPI_Status statuses[4];
  int old[2];
  MPI_Win_lock_all(0, window);
  MPI_Fetch_and_op(&rank, &old[0], MPI_INT, right, 3, MPI_SUM, window);
  MPI_Compare_and_swap(&rank, &left, &old[1], MPI_INT, right, 4, window);
  MPI_Win_flush_local_all(window);
  MPI_Rput(&rank, 1, MPI_INT, right, 5, 1, MPI_INT, window, &requests[0]);
  MPI_Rget(&got, 1, MPI_INT, right, 0, 1, MPI_INT, window, &requests[1]);
  MPI_Raccumulate(&rank, 1, MPI_INT, right, 6, 1, MPI_INT, MPI_SUM, window, &requests[2]);
  MPI_Rget_accumulate(&rank, 1, MPI_INT, old, 1, MPI_INT, right, 7, 1, MPI_INT, MPI_SUM, window,
                      &requests[3]);
  MPI_Waitall(4, requests, statuses);
  MPI_Win_flush_all(window);
  MPI_Win_unlock_all(window);
  CHECK(got == rank);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  rank = rank_in(MPI_COMM_WORLD);
  left = neighbour(-1);
  right = neighbour(1);
  MPI_Win window = int_window();
  MPI_Win_set_name(window, "cells");
  active_target(window);
  MPI_Barrier(MPI_COMM_WORLD);
  passive_target(window);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_free(&window);

  static int cells[16];
  MPI_Win_create(cells, sizeof cells, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_free(&window);
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_free(&window);
  return end_tour(argc);
}
