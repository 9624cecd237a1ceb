// What a job ran on, and with what. A line that does not hold for all ranks says for which it does.
#pragma once

#include "job/model/job.h"

namespace ranktape::report {

// The lines are not yet printable.
struct Inventory {
  std::vector<std::string> job;
  std::vector<std::string> libraries;
  std::vector<std::string> transports;
  std::vector<std::string> variables;
  std::vector<std::string> hosts;
};

Inventory inventory_of(const job::Job& job);

}  // namespace ranktape::report
