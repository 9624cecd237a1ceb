// The part of a report that says where the time went.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::report {

// Of one world. Shares are of the time from MPI_Init to MPI_Finalize.
struct TimeSpent {
  struct Line {
    tape::Call call;
    std::optional<job::Place> place;
    float share;  // of all ranks' time
    std::vector<int32_t> ranks;
    std::optional<int32_t> peer;  // that most of it was for
  };

  int32_t world = 0;
  float seconds = 0;
  float share_in_calls = 0;
  std::pair<float, int32_t> least;  // a share in calls, and its rank
  std::pair<float, int32_t> most;
  std::vector<Line> lines;  // the few with most time
  std::vector<std::string> transports;
  std::string repetition;  // a sentence on what the job has been doing, if that is only a few lines
};

// Nothing for a world that has run too briefly to tell.
std::optional<TimeSpent> time_spent_by(const diagnose::JoinedWorld& world);

// Those of its endpoints and segments, and with `counts_traffic`, TCP if much has been sent by that.
std::vector<std::string> transports_of(const diagnose::JoinedWorld& world, bool counts_traffic);

// A line for each entry of the section.
std::vector<std::string> time_lines(const TimeSpent& time);

}  // namespace ranktape::report
