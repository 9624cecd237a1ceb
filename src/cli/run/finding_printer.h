// Tells the user what the monitor has found: as text, and through --on-finding.
#pragma once

#include "cli/process.h"
#include "watch/monitor.h"

namespace ranktape::cli {

class FindingPrinter {
 public:
  // `hook` is a shell command, or empty. It runs with `environment`.
  FindingPrinter(std::string recording, std::string hook, std::vector<std::string> environment);
  FindingPrinter(const FindingPrinter&) = delete;
  FindingPrinter& operator=(const FindingPrinter&) = delete;
  // Gives running hooks some time to finish.
  ~FindingPrinter();

  void announce(int descriptor, const watch::Alert& alert, const stacks::Symbols& symbols);

  // The stacks of all ranks under a heading.
  static void show_stacks(int descriptor, std::string_view heading, const job::Job& job,
                          std::span<const std::string> notes);

  std::string recording_line() const;
  bool has_announced() const { return has_announced_; }
  bool is_hook(pid_t pid) const;

 private:
  void start_hook(const job::Finding& finding, int output);

  std::string recording_;
  std::string hook_;
  std::vector<std::string> environment_;
  std::vector<pid_t> hooks_;
  bool has_announced_ = false;
};

}  // namespace ranktape::cli
