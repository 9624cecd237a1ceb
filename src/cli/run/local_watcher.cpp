#include "cli/run/local_watcher.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "cli/output.h"
#include "cli/process.h"
#include "host/procfs.h"
#include "tape/format/clock.h"
#include "tape/format/variables.h"
#include "watch/tape_directory.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kMostReplacements = 8;
constexpr uint64_t kSearchPeriod = 2 * kSecond;
// When a whole job is suspended or resumed, its processes are not all signalled at the same instant.
constexpr uint64_t kLongestStop = 2 * kSecond;

// As a rank starts it: in a session of its own, with all signals blocked and none of the job's streams.
pid_t start_watcher(const Workspace& workspace, const tape::Descriptor& lock) {
  const tape::Descriptor nowhere(open("/dev/null", O_RDWR | O_CLOEXEC));
  Launch launch{
      .command = {(workspace.library().parent_path() / RANKTAPE_PROGRAM_FROM_LIBRARY).lexically_normal(),
                  "watch", workspace.recording(), workspace.local_tapes()},
      .environment = {fmt::format("{}={}", tape::kJobVariable, workspace.job_id())},
      .input = nowhere.get(),
      .output = nowhere.get(),
      .errors = nowhere.get(),
      .watcher_lock = lock.get()};
  sigfillset(&launch.blocked);
  return spawn(launch);
}

}  // namespace

bool LocalWatcher::is_watcher(pid_t pid) const {
  const std::string words = tape::read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
  return words.ends_with(workspace_.local_tapes().filename().native() + '\0');
}

bool LocalWatcher::has_tapes() const {
  return std::ranges::any_of(tape::list_directory(workspace_.local_tapes()),
                             [](const fs::path& path) { return path.extension() == tape::kTapeSuffix; });
}

void LocalWatcher::replace_if_gone() {
  if (!has_tapes()) {
    replacements_ = 0;
    return;
  }
  if (replacements_ > kMostReplacements) return;
  const tape::Descriptor lock = watch::take_lock(workspace_.local_tapes());
  if (!lock) return;
  if (++replacements_ <= kMostReplacements) {
    pid_ = std::max(start_watcher(workspace_, lock), 0);
    seen_running_at_ = tape::clock_ns();
    return;
  }
  say(fmt::format(
      "the watcher on {} has ended {} times and is not started again, so a hang that involves its ranks "
      "may go unnoticed",
      host::host_name(), replacements_));
}

void LocalWatcher::continue_if_stopped() {
  const uint64_t now = tape::clock_ns();
  // Under srun the watcher is no descendant of `run`, so all processes are searched.
  if (pid_ == 0 && now >= search_due_ && tape::is_own_directory(workspace_.local_tapes())) {
    search_due_ = now + kSearchPeriod;
    seen_running_at_ = now;
    for (const pid_t pid : host::all_processes())
      if (host::process_status(pid).value_or(host::TaskStatus{}).name == "ranktape" && is_watcher(pid))
        pid_ = pid;
  }
  if (pid_ == 0) return;
  const std::optional<host::TaskStatus> status = host::process_status(pid_);
  if (!status || status->is_exiting) {
    pid_ = 0;
  } else if (!status->is_stopped()) {
    seen_running_at_ = now;
  } else if (now - seen_running_at_ >= kLongestStop && is_watcher(pid_)) {
    kill(pid_, SIGCONT);
  }
}

}  // namespace ranktape::cli
