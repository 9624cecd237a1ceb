// A signal that went to the whole process group must not be passed on, because a launcher that gets Ctrl-C
// twice skips its clean-up. But a signal does not say how it was addressed. So a child, the canary, sits in
// the group with every signal blocked: a signal that is pending there went to the group.
#include "cli/run/signals.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include "tape/format/clock.h"

namespace ranktape::cli {
namespace {

constexpr uint64_t kDeliveryMs = 40;

uint64_t bit(int signal) { return uint64_t{1} << (signal - 1); }

uint64_t pending_in(pid_t pid) {
  constexpr std::string_view kLabel = "ShdPnd:";
  const std::string status = tape::read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  const size_t at = status.find(kLabel);
  return at != std::string::npos ? std::strtoull(&status[at + kLabel.size()], nullptr, 16) : 0;
}

}  // namespace

Signals::Signals(int claimed) {
  sigemptyset(&caught_);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGURG,
                           SIGWINCH, SIGPWR, SIGTSTP, SIGCONT, SIGCHLD, SIGABRT})
    sigaddset(&caught_, signal);
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++) sigaddset(&caught_, signal);
  if (claimed != 0) sigaddset(&caught_, claimed);
  sigset_t blocked = caught_;
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  // `demo` runs several jobs, and each gets the mask that the process began with.
  static const sigset_t first = [&] {
    sigset_t before;
    return sigprocmask(SIG_BLOCK, nullptr, &before), before;
  }();
  blocked_before_ = first;
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  ignored_children_ = std::signal(SIGCHLD, SIG_DFL) == SIG_IGN;
  start_canary();
}

void Signals::restore_in(Launch& launch) const {
  launch.blocked = blocked_before_;
  launch.ignores_children = ignored_children_;
}

// The canary is `cat`, so that a signal sent to ranktape by name misses it. It ends when `run` does, since
// its input is then closed.
void Signals::start_canary() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const tape::Descriptor input(ends[0]);
  const tape::Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  canary_input_ = tape::Descriptor(ends[1]);
  Launch launch{.command = {"cat"}, .input = input.get(), .output = nowhere.get()};
  sigfillset(&launch.blocked);
  canary_ = spawn(launch);
}

void Signals::dismiss_canary() {
  if (canary_ <= 0 || has_ended(canary_)) return;
  kill(canary_, SIGKILL);
  waitpid(canary_, nullptr, 0);
}

bool Signals::canary_has(int signal) const { return (pending_in(canary_) & bit(signal)) != 0; }

std::optional<Signals::Caught> Signals::next(uint64_t limit_ns) {
  const timespec limit = tape::to_timespec(limit_ns);
  const int signal = sigtimedwait(&caught_, nullptr, &limit);
  if (signal < 0 || signal == SIGCHLD) return std::nullopt;
  if ((shared_ & bit(signal)) == 0 && await(kDeliveryMs, [&] { return canary_has(signal); })) {
    shared_ |= pending_in(canary_);
    dismiss_canary();
    start_canary();
  }
  const bool reached_job = (shared_ & bit(signal)) != 0;
  shared_ &= ~bit(signal);
  return Caught{signal, reached_job};
}

}  // namespace ranktape::cli
