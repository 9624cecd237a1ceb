#include "cli/run/finding_printer.h"

#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "base/rank_lists.h"
#include "cli/output.h"
#include "report/json.h"
#include "report/printable.h"
#include "tape/io/files.h"

namespace ranktape::cli {
namespace {

constexpr uint64_t kHookLimitMs = 30'000;
constexpr size_t kMostFindings = 4;
constexpr size_t kMostGroups = 12;

report::TextStyle brief_style(int descriptor) {
  report::TextStyle style = style_for(descriptor);
  style.most_groups = kMostGroups;
  return style;
}

}  // namespace

FindingPrinter::FindingPrinter(std::string recording, std::string hook, std::vector<std::string> environment)
    : recording_(std::move(recording)), hook_(std::move(hook)), environment_(std::move(environment)) {
  environment_.push_back("RANKTAPE_RECORDING=" + recording_);
}

FindingPrinter::~FindingPrinter() {
  if (await(kHookLimitMs, [&] { return std::erase_if(hooks_, has_ended), hooks_.empty(); })) return;
  for (const pid_t hook : hooks_) {
    kill(-hook, SIGKILL);
    waitpid(hook, nullptr, 0);
  }
  write_error("ranktape: the --on-finding command was ended, after 30 s\n");
}

bool FindingPrinter::is_hook(pid_t pid) const {
  return std::find(hooks_.begin(), hooks_.end(), pid) != hooks_.end();
}

// The finding is a file and not a pipe, so a command that never reads it blocks nobody.
void FindingPrinter::start_hook(const job::Finding& finding, int output) {
  if (hook_.empty()) return;
  constexpr unsigned kCloseOnExec = 1;
  const tape::Descriptor input(static_cast<int>(syscall(SYS_memfd_create, "finding", kCloseOnExec)));
  tape::write_all(input.get(), report::finding_json(finding));
  lseek(input.get(), 0, SEEK_SET);
  const pid_t hook = spawn({.command = {"/bin/sh", "-c", hook_},
                            .environment = environment_,
                            .input = input.get(),
                            .output = output,
                            .own_group = true});
  if (hook > 0) return hooks_.push_back(hook);
  tape::write_all(output,
                  fmt::format("ranktape: cannot run the --on-finding command: {}\n", std::strerror(errno)));
}

std::string FindingPrinter::recording_line() const {
  return fmt::format("Recording: {}   (ranktape report | top | timeline)\n",
                     report::printable(shell_word(recording_)));
}

void FindingPrinter::announce(int descriptor, const watch::Alert& alert, const stacks::Symbols& symbols) {
  const report::TextStyle style = brief_style(descriptor);
  std::string text;
  for (const job::Finding& finding : alert.withdrawn)
    text += fmt::format("ranktape: the job has moved on, so {} ({}) is withdrawn\n", finding.kind,
                        ranks_text(finding.culprits));
  for (const job::Finding& finding :
       std::span(alert.found).first(std::min(alert.found.size(), kMostFindings)))
    text += report::finding_text(alert.job, finding, style);
  if (alert.found.size() > kMostFindings)
    text += fmt::format("ranktape: and {} more\n", alert.found.size() - kMostFindings);
  if (!alert.found.empty()) {
    has_announced_ = true;
    if (alert.found[0].is_error()) text += report::stacks_text(alert.job, alert.found, style);
    text +=
        report::notes_text(report::all_notes(alert.job, alert.diagnosis, symbols), style) + recording_line();
  }
  if (alert.stuck_launcher != 0)
    text += fmt::format("ranktape: all ranks have ended, but their launcher (pid {}) is stuck\n",
                        alert.stuck_launcher);
  if (alert.ends_job) text += "ranktape: ending the job\n";
  tape::write_all(descriptor, text);
  for (const job::Finding& finding : alert.found) start_hook(finding, descriptor);
}

void FindingPrinter::show_stacks(int descriptor, std::string_view heading, const job::Job& job,
                                 std::span<const std::string> notes) {
  const report::TextStyle style = brief_style(descriptor);
  tape::write_all(descriptor, fmt::format("ranktape: {}\n{}{}", heading, report::stacks_text(job, {}, style),
                                          report::notes_text(notes, style)));
}

}  // namespace ranktape::cli
