#include "cli/run/supervisor.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <set>

#include "cli/output.h"
#include "host/procfs.h"
#include "watch/orphaned_tapes.h"
#include "watch/requests.h"

namespace ranktape::cli {
namespace {

constexpr uint64_t kLookPeriod = 100 * kMillisecond;
constexpr uint64_t kEndLimitMs = 5000;
constexpr uint64_t kSaveLimit = 15 * kSecond;

bool is_interrupt(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

}  // namespace

// As a subreaper, `run` also inherits the watcher and whatever the job orphans.
void Supervisor::reap() {
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;)
    if (child == command_) status_ = status;
}

std::vector<pid_t> Supervisor::children(bool watchers) const {
  std::vector<pid_t> pids = host::children_of(getpid());
  std::erase_if(pids, [&](pid_t pid) {
    return pid == signals_.canary() || printer_.is_hook(pid) || local_watcher_.is_watcher(pid) != watchers;
  });
  return pids;
}

void Supervisor::handle(Signals::Caught signal) {
  if (signal.number == stack_signal_) {
    watch::ask_hosts(workspace_.recording(), watch::Ask::save);
    const job::Job job = monitor_.read();
    return FindingPrinter::show_stacks(STDERR_FILENO,
                                       job.worlds.empty() ? "no rank is being recorded" : "the ranks' stacks",
                                       job, job.notes);
  }
  if (is_interrupt(signal.number)) {
    const bool is_first = monitor_.manifest().interrupt == 0;
    monitor_.note_stop(signal.number);
    if (is_first) attempt([&] { watch::ask_hosts(workspace_.recording(), watch::Ask::hold); });
  }
  if (!signal.reached_job || getpgid(command_) != getpgrp()) kill(command_, signal.number);
  if (signal.number == SIGTSTP) raise(SIGSTOP);
}

// SIGTERM comes first, so that the launcher cleans up. If the command is a script, its launcher becomes a
// child of `run` once the script has ended, and is then signalled in turn.
void Supervisor::end_job() {
  monitor_.note_stop(0);
  attempt([&] { watch::ask_hosts(workspace_.recording(), watch::Ask::end); });
  std::set<pid_t> asked;
  for (const int signal : {SIGTERM, SIGKILL}) {
    asked.clear();
    await(kEndLimitMs / 10, [&] {
      reap();
      const std::vector<pid_t> left = children(false);
      for (const pid_t child : left) {
        if (!asked.insert(child).second) continue;
        kill(child, signal);
        if (host::process_status(child).value_or(host::TaskStatus{}).is_stopped()) kill(child, SIGCONT);
      }
      if (!left.empty()) usleep(18'000);
      return left.empty();
    });
  }
}

// Whatever goes wrong with the recording, the job goes on, and so does the watch for a hang.
void Supervisor::attempt(const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    if (const std::optional<std::string> message = errors_.message_for(error)) say(*message);
  }
}

void Supervisor::check_watchers() {
  constexpr size_t kMostNamed = 8;
  local_watcher_.replace_if_gone();
  local_watcher_.continue_if_stopped();
  const std::vector<std::string> silent = silent_hosts_.take_new();
  if (silent.empty() || monitor_.manifest().ended_hang) return;
  const std::span named = std::span(silent).first(std::min(silent.size(), kMostNamed));
  say(fmt::format(
      "the watcher on {}{} has stopped writing, so a hang that involves its ranks may go unnoticed. After "
      "the "
      "job, `ranktape collect` fetches its tapes",
      fmt::join(named, ", "),
      named.size() < silent.size() ? fmt::format(" and {} more", silent.size() - named.size()) : ""));
}

void Supervisor::look() {
  attempt([&] { check_watchers(); });
  std::optional<watch::Alert> alert;
  attempt([&] {
    alert = monitor_.look();
    if (alert) printer_.announce(STDERR_FILENO, *alert, monitor_.symbols());
  });
  if (alert && alert->ends_job) attempt([&] { end_job(); });
}

void Supervisor::await_watchers(const std::function<bool()>& are_done) {
  // As a rule they are done at once, and every job waits for this.
  const uint64_t deadline = tape::clock_ns() + kSaveLimit;
  for (useconds_t pause = 250; tape::clock_ns() < deadline; usleep(pause = std::min(pause + 250, 8000U))) {
    reap();
    if (are_done()) return;
    local_watcher_.continue_if_stopped();
  }
}

void Supervisor::save_recording() {
  const std::filesystem::path& recording = workspace_.recording();
  watch::post_request(recording, watch::Ask::finish);
  await_watchers([&] { return children(true).empty(); });
  for (const pid_t watcher : children(true)) {
    kill(watcher, SIGKILL);
    waitpid(watcher, nullptr, 0);
  }
  // Tapes that are still here have lost their watcher.
  watch::rescue_tapes(recording, workspace_.local_tapes());
  await_watchers([&] {
    return std::ranges::all_of(job::live_hosts(recording), [](const tape::HostView& host) {
      return host.name == host::host_name() && !host::process_status(host.watcher_pid);
    });
  });
}

int Supervisor::supervise(pid_t command) {
  command_ = command;
  for (reap(); !status_; reap()) {
    if (const std::optional<Signals::Caught> signal = signals_.next(kLookPeriod))
      attempt([&] { handle(*signal); });
    reap();
    if (!status_) look();
  }
  // A signal to the whole group may have ended the command before it was read here.
  while (const std::optional<Signals::Caught> signal = signals_.next(0))
    if (is_interrupt(signal->number) && signal->number != stack_signal_) monitor_.note_stop(signal->number);
  attempt([&] { save_recording(); });
  return status_.value_or(0);
}

}  // namespace ranktape::cli
