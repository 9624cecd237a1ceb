// Finds a launcher on this host that cannot start its daemons, and so its ranks. It sends no packet.
#pragma once

#include "job/model/job.h"
#include "stacks/symbols.h"

namespace ranktape::watch {

// Whether no rank has been recorded, or the last job lacks ranks while the others are still in MPI_Init.
bool awaits_ranks(const job::Job& job);

// Searches the descendants of this process. A launcher is given only with what is in its way, because ranks
// that run unrecorded on other hosts look just like ranks that have not been started.
std::optional<job::LingeringLauncher> find_stuck_start(stacks::Symbols& symbols);

}  // namespace ranktape::watch
