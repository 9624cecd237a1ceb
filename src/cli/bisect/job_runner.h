// Runs a job under `ranktape run`, time after time, so that no run leaves anything to the next.
#pragma once

#include <set>

#include "bisect/launch_line.h"
#include "cli/run/signals.h"

namespace ranktape::cli {

// The file in a recording of `bisect` that has all that the job and `run` printed.
class JobRunner {
 public:
  // No run goes on after `budget_ns` from now.
  JobRunner(uint64_t hang_after_ns, std::optional<uint64_t> budget_ns);

  // Gives the status of `run`, or nothing if it was stopped or not started.
  std::optional<int> run(const bisect::LaunchLine& line, const std::filesystem::path& recording);

  // Whether the budget is spent, or a signal has asked for an end.
  bool must_stop();
  int interrupt() const { return interrupt_; }

 private:
  void take_signal(uint64_t limit_ns, pid_t child);
  std::optional<int> await_end(pid_t child);
  void end_leftovers() const;

  uint64_t hang_after_ns_;
  uint64_t deadline_;
  Signals signals_{0};
  std::set<pid_t> inherited_;  // children that this process had before
  off_t input_start_ = -1;     // if stdin is a file
  int interrupt_ = 0;
};

}  // namespace ranktape::cli
