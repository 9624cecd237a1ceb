// One run of a job: passes signals on, ends it if it hangs, and sees its recording saved.
#pragma once

#include "cli/run/finding_printer.h"
#include "cli/run/monitor_errors.h"
#include "cli/run/signals.h"
#include "cli/run/workspace.h"

namespace ranktape::cli {

class Supervisor {
 public:
  Supervisor(const Workspace& workspace, Signals& signals, watch::Monitor& monitor, FindingPrinter& printer,
             int stack_signal)
      : workspace_(workspace),
        signals_(signals),
        monitor_(monitor),
        printer_(printer),
        stack_signal_(stack_signal) {}

  // Gives the status of `command`, as from waitpid().
  int supervise(pid_t command);

 private:
  void attempt(const std::function<void()>& step);
  void reap();
  void handle(Signals::Caught signal);
  void look();
  void end_job();
  std::vector<pid_t> children(bool watchers) const;
  void save_recording();

  const Workspace& workspace_;
  Signals& signals_;
  watch::Monitor& monitor_;
  FindingPrinter& printer_;
  int stack_signal_;
  pid_t command_ = 0;
  std::optional<int> status_;
  MonitorErrors errors_;
};

}  // namespace ranktape::cli
