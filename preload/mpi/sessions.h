// What keeps MPI initialized: MPI_Init, and any number of sessions. Without MPI_Init there is no
// MPI_COMM_WORLD, and ranks are those of the process set mpi://WORLD.
#pragma once

#include "preload/mpi/call.h"

namespace ranktape::preload {

bool has_world_model();
bool has_session();

// After MPI_Session_init, and before MPI_Session_finalize.
void add_session(Word session);
void remove_session(Word session);

// Of all ranks, for the caller to free. Zero if there is none.
Word world_group();

}  // namespace ranktape::preload
