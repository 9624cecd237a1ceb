/* Teams whose strides are powers of two, as active sets. Each split takes the same symmetric room on all PEs.
 */
#include "teams.h"

#include <stdlib.h>

enum { MOST_TEAMS = 8, LONGS = 256 };

struct Team {
  int first, stride, size, room;
};

static struct Team world = {0, 1, 0, 0};
shmem_team_t SHMEM_TEAM_WORLD = &world;
static int rooms = 1;

struct Room {
  long barrier[LONGS], reduction[LONGS];
  int work[LONGS];
};

/* Only the program's own variables are symmetric. */
extern long team_memory[];

static struct Room* room_of(shmem_team_t team) {
  struct Room* all = (struct Room*)team_memory;
  if (world.size != 0) return &all[team->room];
  world.size = shmem_n_pes();
  for (int i = 0; i < MOST_TEAMS * LONGS; i++)
    all[i / LONGS].barrier[i % LONGS] = all[i / LONGS].reduction[i % LONGS] = SHMEM_SYNC_VALUE;
  shmem_barrier_all();
  return &all[team->room];
}

int shmem_team_sync(shmem_team_t team) {
  struct Room* room = room_of(team);
  shmem_barrier(team->first, __builtin_ctz(team->stride), team->size, room->barrier);
  return 0;
}

int shmem_int_sum_reduce(shmem_team_t team, int* dest, const int* source, size_t count) {
  struct Room* room = room_of(team);
  shmem_int_sum_to_all(dest, source, (int)count, team->first, __builtin_ctz(team->stride), team->size,
                       room->work, room->reduction);
  return 0;
}

static shmem_team_t part_of(shmem_team_t parent, int start, int stride, int size) {
  const struct Team part = {parent->first + start * parent->stride, stride * parent->stride, size, rooms++};
  const int distance = shmem_my_pe() - part.first;
  if (distance < 0 || distance % part.stride != 0 || distance / part.stride >= size) return NULL;
  shmem_team_t made = malloc(sizeof part);
  *made = part;
  return made;
}

int shmem_team_split_strided(shmem_team_t parent, int start, int stride, int size, const void* settings,
                             long mask, shmem_team_t* made) {
  (void)settings, (void)mask;
  shmem_team_sync(parent);
  *made = part_of(parent, start, stride, size);
  return 0;
}

int shmem_team_split_2d(shmem_team_t parent, int width, const void* row_settings, long row_mask,
                        shmem_team_t* row, const void* column_settings, long column_mask,
                        shmem_team_t* column) {
  (void)row_settings, (void)row_mask, (void)column_settings, (void)column_mask;
  shmem_team_sync(parent);
  const int own = (shmem_my_pe() - parent->first) / parent->stride;
  *row = part_of(parent, own - own % width, 1, width);
  *column = part_of(parent, own % width, width, parent->size / width);
  return 0;
}

void shmem_team_destroy(shmem_team_t team) { free(team); }

int shmem_team_create_ctx(shmem_team_t team, long options, shmem_ctx_t* made) {
  (void)options;
  *made = (shmem_ctx_t)team;
  return 0;
}

void shmem_ctx_int_p(shmem_ctx_t context, int* dest, int value, int pe) {
  const struct Team* team = (shmem_team_t)context;
  shmem_int_p(dest, value, team->first + pe * team->stride);
}
