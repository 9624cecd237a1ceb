/* The part of OpenSHMEM 1.5's teams that teams.c adds to a library of version 1.4. */
#pragma once

#include <shmem.h>

typedef struct Team* shmem_team_t;
extern shmem_team_t SHMEM_TEAM_WORLD;

int shmem_team_split_strided(shmem_team_t parent, int start, int stride, int size, const void* settings,
                             long mask, shmem_team_t* made);
int shmem_team_split_2d(shmem_team_t parent, int width, const void* row_settings, long row_mask,
                        shmem_team_t* row, const void* column_settings, long column_mask,
                        shmem_team_t* column);
void shmem_team_destroy(shmem_team_t team);
int shmem_team_sync(shmem_team_t team);
int shmem_int_sum_reduce(shmem_team_t team, int* dest, const int* source, size_t count);
int shmem_team_create_ctx(shmem_team_t team, long options, shmem_ctx_t* made);
