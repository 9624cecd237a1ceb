// The watcher of one host and job: follows its recorded processes, and writes their part of the recording.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <set>

#include "tape/io/files.h"
#include "watch/exit_order.h"
#include "watch/host_file_writer.h"
#include "watch/intervals.h"
#include "watch/requests.h"
#include "watch/watched_process.h"

namespace ranktape::watch {

class Watcher {
 public:
  // Called after every tick, with whether a process is being kept from dying.
  using Visitor = std::function<void(const Watcher&, bool is_urgent)>;

  Watcher(std::filesystem::path recording, std::filesystem::path tapes);

  // With no visitor, it only saves what is there. Otherwise it returns once every process has ended, or the
  // job is over, and the tapes are saved and removed.
  void run(const Visitor& visit);

  // Null if it does not live on this host.
  const tape::Process* rank_zero() const;

 private:
  void wake();
  size_t count_deaths();
  void find_tapes();
  void tick();
  bool is_bystander(const WatchedProcess& process) const;
  void take_news(const Visitor& visit);
  void order_kills();
  void serve_requests();
  void hold_all();
  void write(bool with_events, bool finished = false);
  bool is_waiting() const;
  bool have_all_ended();

  std::filesystem::path recording_;
  std::filesystem::path tapes_;
  HostFileWriter writer_{recording_, tapes_};
  Intervals intervals_;
  ExitOrder exit_order_{tapes_};
  uint64_t requests_due_ = 0;

  std::mutex mutex_;  // over is_woken_, and over the list of processes where a DeathWatch reads it
  std::condition_variable woken_;
  bool is_woken_ = false;
  std::list<WatchedProcess> processes_;
  std::set<std::filesystem::path> known_;
  uint32_t served_ = 0;
  uint64_t ticked_at_ = tape::clock_ns();
  uint64_t written_at_ = 0;
  uint64_t stopping_until_ = 0;
  uint64_t kill_at_ = UINT64_MAX;
  uint64_t leave_at_ = UINT64_MAX;
  uint64_t oom_kills_ = host::oom_kill_count();
  uint64_t period_ = 0;  // that the last file promised
};

// The lock that makes a process the watcher of `tapes`. Not open if another has it, or there are no tapes.
tape::Descriptor take_lock(const std::filesystem::path& tapes);

// Watches until no process is left, including those that start meanwhile. `lock` is released on return.
void watch_host(const std::filesystem::path& recording, const std::filesystem::path& tapes,
                tape::Descriptor lock, const Watcher::Visitor& visit);

}  // namespace ranktape::watch
