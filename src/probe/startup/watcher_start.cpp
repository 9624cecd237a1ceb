#include "probe/startup/watcher_start.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "tape/format/path_pattern.h"

namespace ranktape::probe {
namespace {

constexpr size_t kChildStackBytes = 64 << 10;
constexpr long kCloseRange = 436;  // on every processor. Headers before Linux 5.9 lack it

// The children share the rank's memory until the exec, so they make only system calls.
struct Launch {
  std::array<const char*, 5> arguments;
  std::array<const char*, 64> environment;
  int lock;
  std::byte* stacks;
  int error;
};

bool is_for_watcher(std::string_view assignment) {
  const std::string_view name = assignment.substr(0, assignment.find('='));
  // The last four are for the command of --on-finding.
  constexpr std::array kOthers = {
      tape::kArrayJobVariable, tape::kArrayIndexVariable, "HOME", "LOGNAME", "PATH", "USER"};
  return name.starts_with("RANKTAPE_") || std::ranges::find(kOthers, name) != kOthers.end() ||
         std::ranges::find(tape::kJobIdVariables, name) != tape::kJobIdVariables.end();
}

int become_watcher(void* argument) {
  Launch& launch = *static_cast<Launch*>(argument);
  // With the job's descriptors, the watcher would keep the launcher waiting for the end of their output.
  dup2(launch.lock, tape::kWatcherLockDescriptor);
  fcntl(tape::kWatcherLockDescriptor, F_SETFD, 0);
  if (syscall(kCloseRange, tape::kWatcherLockDescriptor + 1, ~0U, 0) != 0) {
    const uint64_t limit = std::min<uint64_t>(soft_limit(RLIMIT_NOFILE), 1 << 16);
    for (uint64_t file = tape::kWatcherLockDescriptor + 1; file < limit; file++)
      close_raw(static_cast<int>(file));
  }
  for (int file = 0; file < tape::kWatcherLockDescriptor; file++) {
    close_raw(file);
    syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
  }
  syscall(SYS_execve, launch.arguments[0], launch.arguments.data(), launch.environment.data());
  launch.error = errno;
  return 1;
}

int detach(void* argument) {
  Launch& launch = *static_cast<Launch*>(argument);
  setsid();
  if (clone(become_watcher, launch.stacks + kChildStackBytes, CLONE_VM | CLONE_VFORK | SIGCHLD, &launch) < 0)
    launch.error = errno;
  return 0;
}

// Unlike a double fork, this sends the program no SIGCHLD and runs none of its fork handlers.
void run_detached(Launch& launch) {
  launch.stacks = static_cast<std::byte*>(map_anonymous(2 * kChildStackBytes));
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  // A subreaper would adopt the watcher, and might then wait for it as for all its children.
  int is_subreaper = 0;
  if (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper != 0)
    prctl(PR_SET_CHILD_SUBREAPER, 0UL);
  const pid_t child = launch.stacks != nullptr ? clone(detach, launch.stacks + 2 * kChildStackBytes,
                                                       CLONE_VM | CLONE_VFORK, &launch)
                                               : -1;
  if (child < 0) {
    launch.error = errno;
  } else {
    syscall(SYS_wait4, child, nullptr, __WCLONE, nullptr);
  }
  if (is_subreaper != 0) prctl(PR_SET_CHILD_SUBREAPER, 1UL);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (launch.stacks != nullptr) unmap_raw(launch.stacks, 2 * kChildStackBytes);
}

}  // namespace

const char* own_library_path() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&own_library_path), &info);
  return info.dli_fname != nullptr ? info.dli_fname : "";
}

bool start_watcher(const Path& recording, const Path& tapes, Trouble& trouble) {
  Path path;
  format_into(path, "%s/%s", tapes.data(), tape::kWatcherLock);
  const int lock = open_raw(path.data(), O_RDWR | O_CREAT);
  if (lock < 0) return fail(trouble, "cannot create %s: %m", path.data());
  if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
    close_raw(lock);
    return true;
  }
  Path library{};
  Path program;
  if (realpath(own_library_path(), library.data()) != nullptr) *strrchr(library.data(), '/') = '\0';
  format_into(program, "%s/%s", library.data(), RANKTAPE_PROGRAM_FROM_LIBRARY);

  // The job's environment would bring its preloads and its library path along.
  Launch launch{{program.data(), "watch", recording.data(), tapes.data()}, {}, lock, nullptr, 0};
  size_t count = 0;
  for (char** entry = environ; *entry != nullptr && count + 1 < launch.environment.size(); entry++)
    if (is_for_watcher(*entry)) launch.environment[count++] = *entry;
  run_detached(launch);
  if (launch.error != 0) unlink(path.data());
  close_raw(lock);
  errno = launch.error;
  return launch.error == 0 ||
         fail(trouble, "cannot start %s: %m. Keep libranktape.so where ranktape was built or installed",
              program.data());
}

}  // namespace ranktape::probe
