#include "cli/bisect/job_runner.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstring>

#include "base/error.h"
#include "cli/output.h"
#include "host/procfs.h"
#include "tape/format/clock.h"
#include "tape/format/variables.h"

namespace ranktape::cli {
namespace {

constexpr uint64_t kSignalPeriod = 200 * kMillisecond;
constexpr uint64_t kStopLimit = 20 * kSecond;
constexpr uint64_t kLeftoverLimitMs = 2000;

std::vector<std::string> environment_with(const job::Settings& settings) {
  std::vector<std::string> environment = current_environment();
  std::erase_if(environment, [&](const std::string& entry) {
    return settings.contains(entry.substr(0, entry.find('=')));
  });
  for (const auto& [name, value] : settings)
    if (value) environment.push_back(name + "=" + *value);
  return environment;
}

}  // namespace

JobRunner::JobRunner(uint64_t hang_after_ns, std::optional<uint64_t> budget_ns)
    : hang_after_ns_(hang_after_ns), deadline_(budget_ns ? tape::clock_ns() + *budget_ns : UINT64_MAX) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const pid_t child : host::children_of(getpid())) inherited_.insert(child);
  struct stat input {};
  int waiting = 0;
  if (fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode)) {
    input_start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
  } else if (S_ISFIFO(input.st_mode) && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0) {
    say("a pipe can be read only once, so the job gets no input. Give it a file, with < FILE");
  }
}

void JobRunner::take_signal(uint64_t limit_ns, pid_t child) {
  const std::optional<Signals::Caught> signal = signals_.next(limit_ns);
  if (!signal) return;
  const int number = signal->number;
  if (interrupt_ == 0 && (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT))
    interrupt_ = number;
  if (child > 0 && !signal->reached_job) kill(child, number);
  if (number == SIGTSTP) raise(SIGSTOP);
}

bool JobRunner::must_stop() {
  take_signal(0, 0);
  return interrupt_ != 0 || tape::clock_ns() >= deadline_;
}

std::optional<int> JobRunner::await_end(pid_t child) {
  int status = 0;
  uint64_t stopped_at = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    take_signal(kSignalPeriod, child);
    const uint64_t now = tape::clock_ns();
    if (stopped_at == 0 && (interrupt_ != 0 || now >= deadline_)) {
      stopped_at = now;
      if (interrupt_ == 0) kill(child, SIGTERM);
    }
    if (stopped_at != 0 && now - stopped_at > kStopLimit) kill(child, SIGKILL);
  }
  // A signal to the whole group may have ended the job before it was read here.
  take_signal(0, 0);
  if (stopped_at != 0 || interrupt_ != 0) return std::nullopt;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// Ranks can outlive their launcher, and a launcher its script. They would take processors from the next run.
void JobRunner::end_leftovers() const {
  for (const int signal : {SIGTERM, SIGKILL}) {
    std::set<pid_t> asked;
    await(kLeftoverLimitMs, [&] {
      std::vector<pid_t> left = host::children_of(getpid());
      std::erase_if(left, [&](pid_t pid) {
        return pid == signals_.canary() || inherited_.contains(pid) || has_ended(pid);
      });
      for (const pid_t pid : left)
        if (asked.insert(pid).second) kill(pid, signal);
      return left.empty();
    });
  }
}

std::optional<int> JobRunner::run(const bisect::LaunchLine& line, const std::filesystem::path& recording) {
  mkdir(recording.c_str(), 0700);
  const tape::Descriptor output(open((recording / tape::kJobOutputName).c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!output)
    throw UserError(fmt::format("cannot write to {}: {}. Choose another directory with -o",
                                recording.string(), std::strerror(errno)));
  const tape::Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const bool has_input = input_start_ >= 0 && lseek(STDIN_FILENO, input_start_, SEEK_SET) >= 0;
  Launch launch{
      .command = {std::filesystem::read_symlink("/proc/self/exe"), "run", "--output", recording, "--on-hang",
                  "kill", "--hang-after", fmt::format("{}ms", hang_after_ns_ / kMillisecond), "--"},
      .environment = environment_with(line.environment),
      .input = has_input ? -1 : nothing.get(),
      .output = output.get(),
      .errors = output.get()};
  launch.command.insert(launch.command.end(), line.command.begin(), line.command.end());
  signals_.restore_in(launch);
  const pid_t child = spawn(launch);
  if (child < 0) throw UserError(fmt::format("cannot run {}: {}", launch.command[0], std::strerror(errno)));
  const std::optional<int> status = await_end(child);
  end_leftovers();
  return status;
}

}  // namespace ranktape::cli
