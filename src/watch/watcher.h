// The watcher of one host and job: follows its recorded processes, and writes their part of the recording.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <random>
#include <set>

#include "tape/io/files.h"
#include "watch/exit_order.h"
#include "watch/host_file_writer.h"
#include "watch/intervals.h"
#include "watch/requests.h"
#include "watch/tape_directory.h"
#include "watch/watched_process.h"

namespace ranktape::watch {

class Watcher {
 public:
  // Called after every tick. It is also called, with `is_urgent`, while a failed process waits to be
  // released.
  using Visitor = std::function<void(const Watcher&, bool is_urgent)>;

  explicit Watcher(TapeDirectory& directory) : directory_(directory) {}

  // With no visitor, it only saves what is there. Otherwise it returns once every process has ended, or the
  // job is over. Says whether the tapes could be saved, and so have been removed.
  bool run(const Visitor& visit);

  // Null unless rank 0 is alive on this host.
  const tape::Process* rank_zero() const;
  bool has_had_rank_zero() const { return has_had_rank_zero_; }

 private:
  using Choice = std::function<bool(const WatchedProcess&)>;

  void wake();
  size_t count_deaths();
  void find_tapes();
  void tick();
  void keep_time();
  void rest_until(uint64_t due);
  bool is_bystander(const WatchedProcess& process) const;
  void take_news(const Visitor& visit);
  void order_kills();
  void drop(const Choice& is_chosen);
  void retire_ended_processes();
  void serve_requests();
  void hold_all();
  HostSnapshot take_snapshot(bool finished, const Choice& is_chosen = {});  // by default of all processes
  void write_state(const HostSnapshot& snapshot);
  void write(bool with_events);
  bool remove_tapes();
  bool save_and_remove_tapes(bool finished);
  bool is_waiting() const;
  bool have_all_ended();

  TapeDirectory& directory_;
  std::filesystem::path recording_ = directory_.recording();
  HostFileWriter writer_{recording_, directory_.path()};
  Intervals intervals_;
  ExitOrder exit_order_{directory_.path()};
  RequestReader requests_{recording_, directory_.path()};
  uint64_t requests_due_ = 0;

  std::mutex mutex_;  // for is_woken_, and for changes to processes_, which the death watches read
  std::condition_variable woken_;
  bool is_woken_ = false;
  std::list<WatchedProcess> processes_;
  std::set<std::filesystem::path> known_;
  std::vector<std::filesystem::path> unreadable_;
  uint64_t ticked_at_ = tape::clock_ns();
  uint64_t looked_at_ = ticked_at_;
  uint64_t look_due_ = 0;
  uint64_t counters_due_ = 0;
  uint64_t timed_ns_ = 0;  // for which it has had processes to time
  std::minstd_rand chance_{static_cast<uint32_t>(ticked_at_)};
  uint64_t written_at_ = 0;
  uint64_t stopping_until_ = 0;
  uint64_t kill_at_ = UINT64_MAX;
  uint64_t leave_at_ = UINT64_MAX;
  uint64_t oom_kills_ = host::oom_kill_count();
  uint64_t period_ = 0;  // within which the last state said that the next would come

  // It outlasts a failed write, so that retries go to the same file.
  std::optional<HostFileWriter> retirement_writer_;
  uint64_t retirement_due_ = 0;
  bool has_newcomer_ = false;
  bool has_had_rank_zero_ = false;
  std::atomic<size_t> retired_deaths_ = 0;  // in jobs that went on: no later death there is the first
};

// Watches until no process is left, including those that start meanwhile. Says whether one was rank 0.
bool watch_host(TapeDirectory directory, const Watcher::Visitor& visit);

}  // namespace ranktape::watch
