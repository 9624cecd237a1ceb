#include "cli/process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "tape/format/variables.h"
#include "tape/io/files.h"

namespace ranktape::cli {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

// Not posix_spawn(), which cannot run a script that lacks its first line, as a shell does.
pid_t spawn(const Launch& launch) {
  const std::vector<char*> arguments = pointers_to(launch.command);
  const std::vector<char*> environment = pointers_to(launch.environment);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return -1;
  const tape::Descriptor failure(ends[0]);
  const pid_t child = fork();
  if (child == 0) {
    if (launch.own_group) setpgid(0, 0);
    if (launch.input >= 0) dup2(launch.input, STDIN_FILENO);
    if (launch.output >= 0) dup2(launch.output, STDOUT_FILENO);
    if (launch.errors >= 0) dup2(launch.errors, STDERR_FILENO);
    if (launch.watcher_lock >= 0) {
      setsid();
      // The pipe may have the number at which a watcher expects its lock.
      ends[1] = fcntl(ends[1], F_DUPFD_CLOEXEC, tape::kWatcherLockDescriptor + 1);
      dup2(launch.watcher_lock, tape::kWatcherLockDescriptor);
      fcntl(tape::kWatcherLockDescriptor, F_SETFD, 0);
    }
    if (launch.ignores_children) std::signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &launch.blocked, nullptr);
    execvpe(arguments[0], arguments.data(), environment.data());
    const int reason = errno;
    _exit(write(ends[1], &reason, sizeof reason) > 0 ? 1 : 2);
  }
  int reason = errno;
  close(ends[1]);
  if (child > 0 && TEMP_FAILURE_RETRY(read(failure.get(), &reason, sizeof reason)) <= 0) return child;
  if (child > 0) waitpid(child, nullptr, 0);
  errno = reason;
  return -1;
}

std::vector<std::string> current_environment() {
  std::vector<std::string> assignments;
  for (char** entry = environ; *entry != nullptr; entry++) assignments.emplace_back(*entry);
  return assignments;
}

bool has_ended(pid_t child) { return waitpid(child, nullptr, WNOHANG) != 0; }

}  // namespace ranktape::cli
