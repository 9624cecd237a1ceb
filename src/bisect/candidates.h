// What to try for a job that failed, and in which order.
#pragma once

#include "bisect/change.h"

namespace ranktape::bisect {

// Changes that are made together. Most candidates have just one.
struct Candidate {
  Changes changes;

  // A later change overrides an earlier one.
  job::Settings settings() const;
  Cost cost() const;
  std::string what() const;
  std::string loss() const;
};

// Those that are tied most closely to the failure come first, and among those the cheapest.
std::vector<Candidate> candidates_for(const Evidence& evidence);

// Whether the ranks wait for each other by the program's own doing, so that more buffering could let them
// pass. No change that may buffer is then a candidate.
bool may_be_hidden_by_buffering(const Evidence& evidence);

// Whether the program's fault is so certain that no setting is worth a run.
bool is_programs_for_sure(const Evidence& evidence);

// The settings in a parameter file of Open MPI, by the names of their variables.
Variables parse_parameter_file(std::string_view text);

}  // namespace ranktape::bisect
