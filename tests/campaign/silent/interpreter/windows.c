// One-sided calls. A communicator has one window at a time, which is divided into a part for each origin.

#include "typed.h"

enum { PART_SIZE = 2048 };

static MPI_Win windows[MAX_COMMS];

static int try_access(const Call* call, const Data* data) {
  MPI_Win window = windows[call->comm];
  MPI_Datatype type = datatype(call->target_datatype);
  const int count = count_of(call->size, type);
  const int part = call->source;
  if (is(call, "Put")) {
    MPI_Put(data->outgoing, data->count, data->type, call->peer, part, count, type, window);
  } else if (is(call, "Get")) {
    MPI_Get(data->incoming, data->count, data->type, call->peer, part, count, type, window);
  } else if (is(call, "Accumulate")) {
    MPI_Accumulate(data->outgoing, data->count, data->type, call->peer, part, count, type, data->op, window);
  } else {
    return 0;
  }
  return 1;
}

static void open_epoch_with_peer(const Call* call) {
  MPI_Group members;
  MPI_Group peer;
  MPI_Comm_group(comms[call->comm], &members);
  MPI_Group_incl(members, 1, &call->peer, &peer);
  if (is(call, "Win_post")) {
    MPI_Win_post(peer, 0, windows[call->comm]);
  } else {
    MPI_Win_start(peer, 0, windows[call->comm]);
  }
  MPI_Group_free(&peer);
  MPI_Group_free(&members);
}

int try_window(const Call* call, const Data* data) {
  MPI_Win* window = &windows[call->comm];
  if (is(call, "Win_allocate")) {
    void* memory = NULL;
    MPI_Win_allocate((MPI_Aint)MAX_RANKS * PART_SIZE, PART_SIZE, MPI_INFO_NULL, comms[call->comm], &memory,
                     window);
  } else if (is(call, "Win_free")) {
    MPI_Win_free(window);
  } else if (is(call, "Win_fence")) {
    MPI_Win_fence(call->tag ? MPI_MODE_NOSUCCEED : 0, *window);
  } else if (is(call, "Win_lock")) {
    MPI_Win_lock(call->tag ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, call->peer, 0, *window);
  } else if (is(call, "Win_unlock")) {
    MPI_Win_unlock(call->peer, *window);
  } else if (is(call, "Win_post") || is(call, "Win_start")) {
    open_epoch_with_peer(call);
  } else if (is(call, "Win_complete")) {
    MPI_Win_complete(*window);
  } else if (is(call, "Win_wait")) {
    MPI_Win_wait(*window);
  } else {
    return try_access(call, data);
  }
  return 1;
}
