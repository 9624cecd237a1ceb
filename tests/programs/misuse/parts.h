/* A program of several parts, each with a defect of its own and on a communicator of its own. Its arguments
 * name the parts to run. With none, it runs all. */
#pragma once

#include <string.h>

#include "../scenario.h"

typedef struct {
  const char* name;
  void (*run)(int rank, MPI_Comm comm);
} Part;

#define PART(name) \
  { #name, name }

static inline int run_parts(const Part* parts, size_t count, char** arguments) {
  const int rank = start();
  for (size_t i = 0; i < count; i++) {
    int is_chosen = arguments[1] == NULL;
    for (char** name = arguments + 1; *name != NULL; name++) is_chosen |= strcmp(*name, parts[i].name) == 0;
    if (!is_chosen) continue;
    MPI_Comm comm = named_copy(MPI_COMM_WORLD, parts[i].name);
    parts[i].run(rank, comm);
    MPI_Comm_free(&comm);
  }
  return MPI_Finalize();
}

/* More than a tape's history holds. */
static inline void outlast_history(void) {
  for (int i = 0, value = 0; i < 60000; i++) MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_SELF);
}

/* An int and then a `second`, which is 8 bytes further. */
static inline MPI_Datatype int_and(MPI_Datatype second) {
  MPI_Datatype loose, made;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, second}, &loose);
  MPI_Type_create_resized(loose, 0, 16, &made);
  MPI_Type_free(&loose);
  MPI_Type_commit(&made);
  return made;
}

/* Every other element, from the first. */
static inline MPI_Datatype column_of(int count, MPI_Datatype element) {
  MPI_Datatype made;
  MPI_Type_vector(count, 1, 2, element, &made);
  MPI_Type_commit(&made);
  return made;
}
