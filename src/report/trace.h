// A rank's events as calls, each with what happened below it.
#pragma once

#include <span>
#include <vector>

#include "job/model/job.h"

namespace ranktape::report {

// Times are nanoseconds since the start of the job.
struct Moment {
  uint64_t time;
  job::Event event;
};

// A call, or an event that lies in none.
struct Slice {
  Moment begin;
  uint64_t end = 0;
  bool is_call = false;
  bool has_returned = false;  // if not, `end` is when the rank was last seen
  std::vector<Moment> below;  // of a call that has returned, its end comes last
};

struct Trace {
  std::vector<Slice> slices;  // by their beginning
  uint64_t whole_from = 0;    // earlier events were overwritten
  uint64_t last_seen = 0;
};

// Reads the rank's events.
Trace trace_of(const job::Job& job, const job::Rank& rank);

inline uint64_t since_start(const job::Job& job, uint64_t time) { return time - std::min(time, job.start); }

}  // namespace ranktape::report
