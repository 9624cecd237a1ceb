// The faults that --inject made. They are told beside the findings, which know nothing of them.
#pragma once

#include "job/model/finding.h"
#include "job/model/job.h"

namespace ranktape::report {

struct Injected {
  std::string rule;
  uint64_t count = 0;  // zero if it never fired
  std::vector<int32_t> ranks;
  uint64_t time = 0;  // these three are of the first time
  std::string_view call;
  std::optional<job::Place> place;
};

std::vector<Injected> injections_of(const job::Job& job);
std::vector<std::string> injection_notes(const job::Job& job);

}  // namespace ranktape::report
