// The little of a job's diagnosis that a list of many jobs shows.
#pragma once

#include <optional>

#include "job/model/finding.h"

namespace ranktape::job {

std::optional<Outcome> outcome_named(std::string_view text);

struct Synopsis {
  Outcome outcome = Outcome::unknown;
  std::string kind;                // of the first finding, if there is one
  std::vector<std::string> hosts;  // of that finding's culprits, sorted
  std::string program;
  uint64_t start_ns = 0;  // since the epoch, as is the next; zero if it is not known
  uint64_t end_ns = 0;
  bool is_complete = true;  // no rank is missing or lost, and no file is damaged
  // No rank made a recorded call, and all that were seen exited well. A task that is only a shell script is
  // never seen, so once the job is over, the missing ones mean nothing.
  bool is_uneventful = false;

  bool has_nothing_to_show() const { return outcome == Outcome::healthy && kind.empty() && is_complete; }
};

}  // namespace ranktape::job
