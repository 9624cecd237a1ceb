#include "watch/watcher.h"

#include <fmt/core.h>

#include <algorithm>

namespace ranktape::watch {
namespace {

namespace fs = std::filesystem;

// A longer gap between two ticks means that the watcher was suspended, most likely along with the job. Such
// time does not count as waiting.
constexpr uint64_t kMostTicksPerGap = 5;
constexpr uint64_t kStopTime =
    5 * kSecond;  // after a request to stop the job, in which no death is a failure
constexpr uint64_t kKillDelay = 3 * kSecond;   // given to the launcher, before the watcher kills the ranks
constexpr uint64_t kLeaveDelay = 2 * kSecond;  // given to ranks that outlive the command
constexpr uint64_t kRetryDelay = 3 * kSecond;

bool has_died_unfinalized(const WatchedProcess& process) {
  return is_marked_dead(process.tape()) && process.tape().process().phase != tape::Phase::finalized;
}

// Then it is in no job step, and lives to save the tapes once, when their ranks are gone.
bool is_child_of_run() {
  return host::process_status(getppid()).value_or(host::TaskStatus{}).name == "ranktape";
}

// All stacks come first, because the launcher may be about to kill the ranks.
void examine(std::span<WatchedProcess* const> processes) {
  for (WatchedProcess* process : processes) process->take_stacks();
  host::Survey survey;
  for (WatchedProcess* process : processes) process->look_around(survey);
}

}  // namespace

void Watcher::wake() {
  const std::lock_guard lock(mutex_);
  is_woken_ = true;
  woken_.notify_one();
}

size_t Watcher::count_deaths() {
  const std::lock_guard lock(mutex_);
  return retired_deaths_ + static_cast<size_t>(std::ranges::count_if(processes_, has_died_unfinalized));
}

const tape::Process* Watcher::rank_zero() const {
  for (const WatchedProcess& watched : processes_) {
    const tape::Process& process = watched.tape().process();
    if (!watched.is_dead() && (process.has_called != 0 || process.standing != tape::Standing::none) &&
        process.launcher_rank <= 0)
      return &process;
  }
  return nullptr;
}

void Watcher::find_tapes() {
  for (const fs::path& path : directory_.list_tapes()) {
    if (!known_.insert(path).second) continue;
    try {
      std::list<WatchedProcess> found;
      found.emplace_back(
          path, [this] { wake(); }, [this] { return count_deaths(); });
      const std::lock_guard lock(mutex_);
      processes_.splice(processes_.end(), found);
      has_had_rank_zero_ = has_had_rank_zero_ || processes_.back().tape().process().launcher_rank <= 0;
      written_at_ = 0;
      has_newcomer_ = true;
    } catch (const std::exception& error) {
      unreadable_.push_back(path);
      writer_.note_trouble(fmt::format("a tape cannot be read: {}. It is left in {}", error.what(),
                                       tape::KeptFiles(directory_.path()).directory().string()));
    }
  }
}

void Watcher::tick() {
  const uint64_t now = tape::clock_ns();
  const uint64_t elapsed =
      std::min(now - std::exchange(ticked_at_, now), kMostTicksPerGap * intervals_.tick_ns());
  find_tapes();
  for (WatchedProcess& process : processes_) process.read_status(intervals_.status_period_ns());
  const bool is_suspended =
      std::all_of(processes_.begin(), processes_.end(),
                  [](const WatchedProcess& process) { return process.is_dead() || process.is_stopped(); });
  intervals_ = {processes_.size(), 1, 0, intervals_.write_cost_ns};
  const tape::Anchor anchor =
      tape::read_anchor(!processes_.empty() && processes_.front().tape().process().counts_cycles != 0);
  for (WatchedProcess& watched : processes_) {
    watched.pass_time(elapsed, is_suspended);
    const tape::Process& process = watched.tape().process();
    if (!watched.is_dead()) watched.tape().set_clock(anchor);
    intervals_.ranks_in_all = std::max(
        intervals_.ranks_in_all, static_cast<size_t>(std::max({process.mpi_size, process.launcher_size, 1})));
    intervals_.longest_wait_ns = std::max(intervals_.longest_wait_ns, watched.waited_ns());
    if (now >= kill_at_) watched.kill();
  }
}

// The looks come at random times, or they would keep meeting one phase of a job's steps.
void Watcher::keep_time() {
  const uint64_t now = tape::clock_ns();
  const uint64_t period = intervals_.look_period_ns(timed_ns_);
  const uint64_t elapsed =
      std::min(now - std::exchange(looked_at_, now), kMostTicksPerGap * intervals_.tick_ns());
  const bool has_timed = std::ranges::any_of(processes_, &WatchedProcess::is_timed);
  look_due_ = now + (has_timed ? period / 2 + chance_() % period : intervals_.tick_ns());
  if (!has_timed) return;
  timed_ns_ += elapsed;
  for (WatchedProcess& process : processes_) process.look(elapsed);
  // A job of less than a second is spared the reading.
  if (now < counters_due_ || timed_ns_ < kSecond) return;
  counters_due_ = now + intervals_.counter_period_ns(timed_ns_);
  const HostCounters counters;
  for (WatchedProcess& process : processes_) process.read_counters(counters);
}

// A tool that a rank starts inherits that rank's number, and may link MPI without using it. It is not part of
// the job.
bool Watcher::is_bystander(const WatchedProcess& watched) const {
  const tape::Process& process = watched.tape().process();
  return process.has_called == 0 &&
         std::any_of(processes_.begin(), processes_.end(), [&](const WatchedProcess& other) {
           const tape::Process& theirs = other.tape().process();
           return theirs.has_called != 0 && theirs.job_key == process.job_key &&
                  theirs.launcher_rank == process.launcher_rank;
         });
}

void Watcher::hold_all() {
  std::vector<WatchedProcess*> held;
  for (WatchedProcess& process : processes_) {
    if (process.is_held() || process.has_left()) continue;
    process.hold();
    held.push_back(&process);
  }
  examine(held);
}

// On a busy host the death watches may all wake late, and in any order. The order in which the tapes were
// closed then says which of the killed processes died first, and that one gets the earliest time.
void Watcher::order_kills() {
  std::vector<WatchedProcess*> killed;
  for (WatchedProcess& process : processes_) {
    if (process.fate().died_alone) return;
    if (process.fate().time_ns != 0 && process.tape().ending().time == 0 && !process.fate().replaced)
      killed.push_back(&process);
  }
  if (killed.size() < 2) return;
  const auto position = [&](const WatchedProcess* one) { return exit_order_.position_of(one->path()); };
  WatchedProcess* first = std::ranges::min(killed, {}, position);
  WatchedProcess* seen_first =
      std::ranges::min(killed, {}, [](WatchedProcess* one) { return one->fate().time_ns; });
  if (position(first) < position(seen_first)) std::swap(first->fate().time_ns, seen_first->fate().time_ns);
}

void Watcher::take_news(const Visitor& visit) {
  const bool is_stopping = tape::clock_ns() < stopping_until_;
  bool is_first_failure = false;
  bool has_failure = false;
  bool is_awaited = false;  // by a process that is about to end
  for (WatchedProcess& process : processes_) {
    const bool was_held = process.is_held();
    const News news = process.take_news();
    is_awaited = is_awaited || (news != News::none && !process.is_dead());
    if (news == News::none || news == News::left || is_bystander(process)) continue;
    process.fate().after_stop = is_stopping || (was_held && news == News::ended);
    if (process.is_dead()) process.fate().oom_kills = host::oom_kill_count() - oom_kills_;
    if (process.fate().after_stop) continue;
    has_failure = true;
    is_first_failure = is_first_failure || !was_held;
    if (was_held) process.hold();
  }
  order_kills();
  if (is_first_failure) hold_all();
  // Slurm's proctrack/cgroup kills the watcher as soon as the last rank is gone, so the host is cleared while
  // that rank still waits. The tapes stay mapped, and are saved again if the watcher lives to see more.
  if (((is_awaited && !is_child_of_run()) || has_failure) &&
      std::ranges::all_of(processes_, &WatchedProcess::is_ending)) {
    save_and_remove_tapes(true);
  } else if (has_failure) {
    write(is_first_failure);
  }
  if (has_failure && visit) visit(*this, true);
  for (WatchedProcess& process : processes_) process.release();
  drop([&](const WatchedProcess& process) { return process.is_dead() && is_bystander(process); });
}

// Stops watching these processes, and removes their tapes.
void Watcher::drop(const Choice& is_chosen) {
  std::list<WatchedProcess> gone;  // destroyed outside the lock, because their death watches take it
  const std::lock_guard lock(mutex_);
  for (auto next = processes_.begin(); next != processes_.end();) {
    const auto process = next++;
    if (!is_chosen(*process)) continue;
    unlink(process->path().c_str());
    known_.erase(process->path());
    gone.splice(gone.end(), processes_, process);
  }
}

// A watcher lasts as long as any process that records here, and meanwhile any number of others may come and
// go. So the dead get a file of their own, and their tapes make room, once their job has ended on this host
// or another process has started.
void Watcher::retire_ended_processes() {
  if (tape::clock_ns() < retirement_due_) return;
  const bool has_newcomer = std::exchange(has_newcomer_, false);
  std::set<uint64_t> running_jobs;
  for (const WatchedProcess& process : processes_)
    if (!process.is_dead()) running_jobs.insert(process.job_key());
  const Choice is_retiring = [&](const WatchedProcess& process) {
    // Processes without a launcher all have one key. One that has failed may still matter to the others.
    const bool is_on_its_own = process.job_key() == 0 && process.has_exited_well();
    return process.is_dead() && (has_newcomer || is_on_its_own || !running_jobs.contains(process.job_key()));
  };
  if (std::ranges::none_of(processes_, is_retiring)) return;
  if (!retirement_writer_) retirement_writer_.emplace(recording_, directory_.path());
  if (!retirement_writer_->save_tapes(take_snapshot(true, is_retiring))) {
    retirement_due_ = tape::clock_ns() + kRetryDelay;
    return;
  }
  retirement_writer_.reset();
  const auto deaths = std::ranges::count_if(processes_, [&](const WatchedProcess& process) {
    return is_retiring(process) && has_died_unfinalized(process) && running_jobs.contains(process.job_key());
  });
  retired_deaths_ += static_cast<size_t>(deaths);
  drop(is_retiring);
  write(false);
}

void Watcher::serve_requests() {
  if (tape::clock_ns() < requests_due_) return;
  requests_due_ = tape::clock_ns() + intervals_.request_period_ns();
  const uint32_t before = requests_.last_taken();
  bool wants_stacks = false;
  for (const Request& request : requests_.take_new()) {
    const uint64_t now = tape::clock_ns();
    if (request.ask == Ask::finish) leave_at_ = std::min(leave_at_, now + kLeaveDelay);
    if (request.ask == Ask::end) kill_at_ = std::min(kill_at_, now + kKillDelay);
    wants_stacks = wants_stacks || request.ask == Ask::save;
    if (request.ask != Ask::hold && request.ask != Ask::end) continue;
    hold_all();
    stopping_until_ = tape::clock_ns() + kStopTime;
  }
  std::vector<WatchedProcess*> asked;
  for (WatchedProcess& process : processes_)
    if (wants_stacks && !process.is_held()) asked.push_back(&process);
  examine(asked);
  for (WatchedProcess* process : asked) process->ask_for_doubts();
  if (requests_.last_taken() == before || leave_at_ != UINT64_MAX) return;
  if (kill_at_ == UINT64_MAX) {
    write(true);
    return;
  }
  // The job is about to be ended. Slurm kills the watcher along with the ranks, so there it writes no more.
  save_and_remove_tapes(std::ranges::all_of(processes_, [](const WatchedProcess& process) {
    return process.tape().process().launcher == tape::Launcher::slurm;
  }));
}

bool Watcher::is_waiting() const {
  return std::any_of(processes_.begin(), processes_.end(),
                     [](const WatchedProcess& process) { return process.is_waiting() || process.is_held(); });
}

// A new process may have started just before the last known one ended, so the directory is listed once more.
bool Watcher::have_all_ended() {
  const auto are_all_dead = [&] { return std::ranges::all_of(processes_, &WatchedProcess::is_dead); };
  if (!are_all_dead()) return false;
  find_tapes();
  return are_all_dead();
}

HostSnapshot Watcher::take_snapshot(bool finished, const Choice& is_chosen) {
  HostSnapshot snapshot;
  for (WatchedProcess& process : processes_) {
    if (is_chosen && !is_chosen(process)) continue;
    process.refresh();
    snapshot.images.push_back(&process.images());
    snapshot.tapes.push_back(&process.tape());
  }
  snapshot.host = {
      host::host_name(),
      getpid(),
      tape::read_anchor(!snapshot.tapes.empty() && snapshot.tapes[0]->process().counts_cycles != 0),
      static_cast<uint32_t>(snapshot.tapes.size()),
      requests_.last_taken(),
      finished,
      host::host_memory_bytes(),
      intervals_.write_period_ns(is_waiting())};
  return snapshot;
}

void Watcher::write_state(const HostSnapshot& snapshot) {
  writer_.write_state(snapshot);
  period_ = snapshot.host.period_ns;
  written_at_ = tape::clock_ns();
  oom_kills_ = host::oom_kill_count();
}

void Watcher::write(bool with_events) {
  const uint64_t cost_before = tape::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const HostSnapshot snapshot = take_snapshot(false);
  if (with_events) writer_.save_tapes(snapshot);
  write_state(snapshot);
  if (!with_events) intervals_.write_cost_ns = tape::clock_ns(CLOCK_THREAD_CPUTIME_ID) - cost_before;
}

bool Watcher::remove_tapes() {
  for (const WatchedProcess& process : processes_) unlink(process.path().c_str());
  if (std::ranges::all_of(processes_, &WatchedProcess::has_exited_well)) writer_.discard_if_unwanted();
  // A tape that could not be read may be of another version of ranktape, which still can.
  const tape::KeptFiles kept(directory_.path());
  for (const fs::path& path : unreadable_)
    if (!kept.take(path) && errno != ENOENT) return false;
  directory_.remove_if_unused();
  return true;
}

// The state comes last, because `run` takes it as the sign that it may end the job, and this watcher with it.
bool Watcher::save_and_remove_tapes(bool finished) {
  const HostSnapshot snapshot = take_snapshot(finished);
  const bool is_saved = writer_.save_tapes(snapshot);
  if (!is_saved)
    writer_.note_trouble(
        fmt::format("its tapes could not be saved, and are left in {}. Make room, and run `ranktape collect`",
                    directory_.path().string()));
  const bool is_cleared = is_saved && remove_tapes();
  write_state(snapshot);
  return is_cleared;
}

// It ends early if a process has news.
void Watcher::rest_until(uint64_t due) {
  for (uint64_t now = 0; (now = tape::clock_ns()) < due;) {
    if (now >= look_due_) keep_time();
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, std::chrono::nanoseconds(std::min(due, look_due_) - now),
                    [&] { return is_woken_; });
    if (std::exchange(is_woken_, false)) return;
  }
}

bool Watcher::run(const Visitor& visit) {
  for (bool is_tick = true;;) {
    // A rank may fail before the tick that would have found its peers.
    is_tick ? tick() : find_tapes();
    // These have no death watch, so what has woken the watcher dates their deaths.
    for (WatchedProcess& process : processes_)
      if (!is_tick && process.tape().process().is_rank_without_calls()) process.read_status(0);
    retire_ended_processes();
    take_news(visit);
    if (have_all_ended() || tape::clock_ns() >= leave_at_ || !visit) break;
    if (is_tick) {
      serve_requests();
      const uint64_t period = std::min(period_, intervals_.write_period_ns(is_waiting()));
      if (tape::clock_ns() - written_at_ >= period && kill_at_ == UINT64_MAX) write(false);
      visit(*this, false);
    }
    const uint64_t due = ticked_at_ + intervals_.tick_ns();
    rest_until(due);
    is_tick = tape::clock_ns() >= due;
  }
  const bool is_cleared = save_and_remove_tapes(true);
  // Without `visit` this is a rescue, by a process that goes on.
  if (visit && !directory_.is_held()) exit_order_.leave_open_until_exit();
  std::list<WatchedProcess> gone;
  const std::lock_guard lock(mutex_);
  gone.swap(processes_);
  return is_cleared;
}

bool watch_host(TapeDirectory directory, const Watcher::Visitor& visit) {
  bool has_had_rank_zero = false;
  while (directory.is_held()) {
    Watcher watcher(directory);
    const bool is_cleared = watcher.run(visit);
    has_had_rank_zero = has_had_rank_zero || watcher.has_had_rank_zero();
    if (!is_cleared || !directory.is_held()) break;
    usleep(10'000);
  }
  return has_had_rank_zero;
}

}  // namespace ranktape::watch
