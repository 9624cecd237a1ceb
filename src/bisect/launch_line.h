// How a job has to be started so that every rank, on every host, gets some settings.
#pragma once

#include "bisect/evidence.h"

namespace ranktape::bisect {

using Words = std::vector<std::string>;

struct LaunchLine {
  job::Settings environment;  // the settings, and variables that make a launcher pass them on
  Words command;
  Words overrides;  // what was taken off the command because it would win, as "--mca osc rdma"
};

// `environment` is that of the caller, and `evidence` that of the unchanged job.
LaunchLine launch_line(const Words& command, const Variables& environment, const Evidence& evidence,
                       const job::Settings& settings);

// The variables that the command's own words set.
Variables settings_on(const Words& command);

}  // namespace ranktape::bisect
