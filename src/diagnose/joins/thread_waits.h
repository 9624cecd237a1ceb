// Follows a thread that waits for others of its rank, outside MPI, to the one that holds it up.
#pragma once

#include "job/model/job.h"

namespace ranktape::diagnose {

struct ThreadWait {
  enum class Way : uint8_t {
    openmp,  // at a barrier, or at the end of a parallel region
    join,
    mutex,
    futex,  // such as a condition variable. That has no owner, so `holder` is only a thread that is at work
  };

  const job::Thread* waiter;
  const job::Thread* holder;
  Way way;
};

// From the rank's main thread on, each with the holder of the one before. Empty if it waits for no thread.
std::vector<ThreadWait> follow_thread_waits(const job::Job& job, const job::Rank& rank);

}  // namespace ranktape::diagnose
