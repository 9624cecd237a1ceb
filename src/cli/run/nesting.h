// A `run` inside the command of another, as when a script that calls ranktape is itself run under it. The
// inner one makes a recording of its own, and takes the outer one's options as its defaults.
#pragma once

#include <map>

#include "cli/run/options.h"

namespace ranktape::cli {

// For RANKTAPE_JOB. It shows an inner `run` whether RANKTAPE_DIR is still the one that the outer has set.
std::string new_job_id(const std::filesystem::path& recording);

// The variables that give an inner `run` those of these options that the ranks do not get anyway. It must not
// repeat the job as well, so that variable is emptied.
std::map<std::string, std::string> variables_for_inner_run(const RunOptions& options);

// If there is an outer `run`, lets it know, and takes its recording out of the environment.
void separate_from_outer_run();

// Only until the requests are removed.
bool had_inner_run(const std::filesystem::path& recording);

}  // namespace ranktape::cli
