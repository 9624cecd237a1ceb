// Keeps the watcher on the host of `run` at work: replaces one that was killed, and continues one that was
// stopped.
#pragma once

#include "cli/run/workspace.h"

namespace ranktape::cli {

class LocalWatcher {
 public:
  explicit LocalWatcher(const Workspace& workspace) : workspace_(workspace) {}

  // Whether the process is a watcher of this job.
  bool is_watcher(pid_t pid) const;

  // These two are cheap enough to be called many times a second.
  void replace_if_gone();
  void continue_if_stopped();

 private:
  bool has_tapes() const;

  const Workspace& workspace_;
  int replacements_ = 0;  // since the host last had no tapes
  pid_t pid_ = 0;         // zero if it is not known
  uint64_t search_due_ = 0;
  uint64_t seen_running_at_ = 0;
};

}  // namespace ranktape::cli
