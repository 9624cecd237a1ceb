// Finds a launcher on this host that has outlived its ranks and has nothing left to do.
#pragma once

#include "job/model/job.h"

namespace ranktape::watch {

// What has to be remembered of a job whose ranks have all ended.
struct EndedRanks {
  int32_t world = 0;          // the last
  job::Time first_start = 0;  // of that world's ranks
  int32_t local_parent = 0;   // of one of them on this host
  bool are_all_local = true;
  bool have_succeeded = true;
};

// Nothing while a rank lives, or has become another program on a host where that cannot be seen.
std::optional<EndedRanks> ended_ranks_of(const job::Job& job);

// Searches the descendants of this process. A launcher is idle if it has only its own daemons below it, and
// is not writing the job's output to a slow reader.
std::optional<job::LingeringLauncher> find_idle_launcher(const EndedRanks& ranks);

}  // namespace ranktape::watch
