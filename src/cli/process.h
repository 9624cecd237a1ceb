// Starting and ending the processes of `run`.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <ctime>
#include <optional>
#include <string>
#include <vector>

namespace ranktape::cli {

struct Launch {
  std::vector<std::string> command;
  std::vector<std::string> environment;
  sigset_t blocked{};
  int input = -1;  // if not negative, these replace stdin, stdout and stderr
  int output = -1;
  int errors = -1;
  int watcher_lock =
      -1;  // if not negative, the process is a watcher: it gets this lock and a session of its own
  bool own_group = false;
  bool ignores_children = false;  // SIGCHLD
};

// Negative, with the reason in errno, if the command cannot be run.
pid_t spawn(const Launch& launch);

std::vector<std::string> current_environment();

// Whether a child has ended, which is then reaped, or is none.
bool has_ended(pid_t child);

// Waits until `is_done`, and says whether that came in time.
template <typename Test>
bool await(uint64_t limit_ms, Test is_done) {
  constexpr uint64_t kStepMs = 2;
  const timespec step{0, kStepMs * 1'000'000};
  for (uint64_t waited = 0; !is_done(); waited += kStepMs) {
    if (waited >= limit_ms) return false;
    nanosleep(&step, nullptr);
  }
  return true;
}

}  // namespace ranktape::cli
