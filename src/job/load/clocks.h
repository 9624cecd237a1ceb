// Hosts' clocks differ. These bring them together, first roughly and then exactly.
#pragma once

#include "job/load/recorded_ranks.h"

namespace ranktape::job {

// By the clock of the file system that they share. A host that shared none goes by the end of MPI_Init, which
// the ranks of a world reach together.
void align_roughly(std::vector<Rank>& processes, const std::deque<RankOrigin>& origins,
                   const tape::FileClock& monitor);

// By the recorded messages and collectives, so that nothing arrives before it was sent. Gives a sentence on
// the doubt that remains, or nothing for a job on one host.
std::optional<std::string> align_by_causality(Job& job);

void find_start(Job& job);

}  // namespace ranktape::job
