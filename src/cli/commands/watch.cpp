#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstring>
#include <future>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/run/finding_printer.h"
#include "cli/run/monitor_errors.h"
#include "cli/run/settle.h"
#include "cli/run/site_file.h"
#include "report/printable.h"
#include "tape/format/variables.h"
#include "watch/orphaned_tapes.h"
#include "watch/watcher.h"

namespace ranktape::cli {
namespace {

// The watcher inherits the processor binding, the limits and the working directory of the rank that started
// it. Its signals stay blocked, so that it survives a batch system's SIGTERM and can save the ranks' last
// state.
void drop_inherited_settings() {
  cpu_set_t all;
  std::memset(&all, 0xff, sizeof all);
  sched_setaffinity(0, sizeof all, &all);
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
  std::error_code error;
  std::filesystem::current_path("/", error);
  fcntl(tape::kWatcherLockDescriptor, F_SETFD, FD_CLOEXEC);
}

// A directory that is used again keeps its earlier jobs. Their withdrawn findings are only in job.json, which
// is about to be replaced.
std::vector<job::Finding> earlier_withdrawn(const std::string& recording) {
  try {
    return job::read_manifest(recording).value_or(job::Manifest{}).withdrawn;
  } catch (const UserError&) {
    return {};
  }
}

// Without `run`, the watcher of rank 0 is the monitor, and speaks through that rank's stderr.
class OwnMonitor {
 public:
  OwnMonitor(std::string recording, std::string tapes)
      : recording_(std::move(recording)), tapes_(std::move(tapes)) {}

  // The ranks still need their watcher, whatever goes wrong here.
  void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const std::exception& error) {
      if (const std::optional<std::string> message = errors_.message_for(error)) tell(*message);
    }
  }

  void visit(const watch::Watcher& watcher, bool is_urgent) {
    if (const tape::Process* process = watcher.rank_zero(); process != nullptr) {
      rank_zero_ = process->pid;
      if (!monitor_) start(process->pid);
    }
    if (!monitor_) return;
    const std::optional<watch::Alert> alert = monitor_->look(is_urgent);
    if (!alert) return;
    attempt([&] { printer_->announce(open_stderr().get(), *alert, monitor_->symbols()); });
    tell_sharing_failure();
    if (!alert->ends_job) return;
    monitor_->note_stop(0);
    watch::post_request(recording_, watch::Ask::end);
  }

  void conclude() {
    if (!monitor_) return;
    printer_->announce(open_stderr().get(), monitor_->conclude(-1, 0), monitor_->symbols());
    if (job::live_hosts(recording_).empty()) watch::remove_requests(recording_);
  }

  void settle(bool has_had_rank_zero) const {
    constexpr uint64_t kPatience = 30 * kSecond;
    std::vector<std::string> already_told;
    const RunOptions options = options_without_run(already_told);
    if (has_had_rank_zero) settle_recording(recording_, options, kPatience);
    settle_kept_files(recording_, tapes_, options);
  }

 private:
  // It is opened only for a moment, because the launcher does not end while any process holds a rank's
  // output.
  tape::Descriptor open_stderr() const {
    return tape::Descriptor(open(fmt::format("/proc/{}/fd/2", rank_zero_).c_str(),
                                 O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  }

  void tell(std::string_view message) const {
    tape::write_all(open_stderr().get(), fmt::format("ranktape: {}\n", report::printable(message)));
  }

  void tell_sharing_failure() {
    if (const std::optional<std::string> failure = std::exchange(sharing_failure_, std::nullopt))
      tell(*failure);
  }

  void start(int32_t member_pid) {
    std::vector<std::string> complaints;
    RunOptions options = options_without_run(complaints);
    for (const std::string& complaint : complaints) tell(complaint);
    options.policy.member_pid = member_pid;
    // The job before this one may have removed the directory since the rank saw it.
    mkdir(recording_.c_str(), 0700);
    sharing_failure_ = open_to_group(recording_, options.group);
    // Otherwise it matters only once there is a finding.
    if (options.keeps_all.value_or(true)) tell_sharing_failure();
    monitor_.emplace(recording_,
                     job::Manifest{.withdrawn = earlier_withdrawn(recording_),
                                   .tapes = tapes_,
                                   .rules = options.rules,
                                   .seed = options.seed,
                                   .ignored = options.ignored,
                                   .own = options.own},
                     options.policy);
    printer_.emplace(recording_, options.on_finding, current_environment());
  }

  std::string recording_;
  std::string tapes_;
  int32_t rank_zero_ = 0;
  std::optional<watch::Monitor> monitor_;
  std::optional<FindingPrinter> printer_;
  std::optional<std::string> sharing_failure_;
  MonitorErrors errors_;
};

}  // namespace

int watch(const std::string& recording, const std::string& tapes) {
  if (!std::filesystem::path(tapes).filename().string().starts_with("ranktape-") ||
      fcntl(tape::kWatcherLockDescriptor, F_GETFD) < 0)
    throw UserError("`watch` is started by a recorded job, and not by hand. See `ranktape --help`");
  drop_inherited_settings();
  const bool has_run = getenv(tape::kJobVariable) != nullptr;
  // On a thread of its own, because the recording of another job may be on a file system that stalls. The
  // future also keeps an exception there from ending this job's watcher.
  const std::future<void> sweep = std::async(std::launch::async, [&] { watch::sweep_beside(tapes); });
  OwnMonitor monitor(recording, tapes);
  const bool has_had_rank_zero =
      watch::watch_host({tapes, recording, tape::Descriptor(tape::kWatcherLockDescriptor)},
                        [&](const watch::Watcher& watcher, bool is_urgent) {
                          if (!has_run) monitor.attempt([&] { monitor.visit(watcher, is_urgent); });
                        });
  monitor.attempt([&] { monitor.conclude(); });
  if (!has_run) monitor.attempt([&] { monitor.settle(has_had_rank_zero); });
  return 0;
}

}  // namespace ranktape::cli
