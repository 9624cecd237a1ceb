// One run of a job: passes signals on, ends it if it hangs, and sees its recording saved.
#pragma once

#include "cli/run/finding_printer.h"
#include "cli/run/local_watcher.h"
#include "cli/run/monitor_errors.h"
#include "cli/run/signals.h"
#include "cli/run/workspace.h"
#include "watch/silent_hosts.h"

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
  void check_watchers();
  void look();
  void end_job();
  std::vector<pid_t> children(bool watchers) const;
  void await_watchers(const std::function<bool()>& are_done);
  void save_recording();

  const Workspace& workspace_;
  Signals& signals_;
  watch::Monitor& monitor_;
  FindingPrinter& printer_;
  int stack_signal_;
  pid_t command_ = 0;
  std::optional<int> status_;
  LocalWatcher local_watcher_{workspace_};
  watch::SilentHosts silent_hosts_{workspace_.recording()};
  MonitorErrors errors_;
};

}  // namespace ranktape::cli
