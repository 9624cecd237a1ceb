// One recorded process, as its watcher follows it.
#pragma once

#include "host/procfs.h"
#include "host/survey.h"
#include "tape/format/clock.h"
#include "tape/io/host_file.h"
#include "watch/death_watch.h"
#include "watch/idle_timers.h"
#include "watch/time_keeper.h"

namespace ranktape::watch {

// What has become of a process since it was last looked at.
enum class News : uint8_t {
  none,
  left,    // it exited in good order
  ended,   // by a signal from outside, or with no ending in its tape
  failed,  // by a fault, an abort or an early exit
};

class WatchedProcess {
 public:
  // Throws UserError.
  WatchedProcess(std::filesystem::path path, std::function<void()> wake,
                 std::function<size_t()> count_deaths);

  const std::filesystem::path& path() const { return path_; }
  const LiveTape& tape() const { return tape_; }
  const tape::ProcessImages& images() const { return images_; }
  tape::Fate& fate() { return images_.view.fate; }
  uint64_t job_key() const { return tape_.process().job_key; }  // the same for all ranks of one launch
  bool is_dead() const { return images_.view.fate.dead; }
  bool has_left() const { return has_left_ || is_dead(); }
  // It is dead, or has been captured at an exit, abort or signal that it will not survive.
  bool is_ending() const { return has_left() || has_final_ending_; }
  bool has_exited_well() const { return has_left_; }
  bool is_stopped() const { return status_ && status_->is_stopped(); }
  bool is_waiting() const { return !is_dead() && idle_timers_.is_waiting(); }
  uint64_t waited_ns() const { return is_waiting() ? idle_timers_.quiet_ns() : 0; }
  bool is_held() const { return tape::clock_ns() < held_until_; }

  // These two are called at every tick, the first for all processes before the second.
  void read_status(uint64_t period_ns);
  void pass_time(uint64_t elapsed_ns, bool job_is_suspended);
  // These keep account of its time.
  void look(uint64_t elapsed_ns);
  void read_counters(const HostCounters& host);
  bool is_timed() const { return !is_ending() && tape_.process().phase == tape::Phase::running; }

  // A process that asked to be captured waits until release().
  News take_news();
  void release();

  // Freezes the copy of the tables for a few seconds, so that the files show the process as it was at a
  // failure, and not as the job's teardown leaves it.
  void hold();
  void take_stacks();
  void ask_for_doubts();
  void look_around(host::Survey& survey);

  // Brings the images up to date, apart from held tables.
  void refresh();

  void kill() const;

 private:
  News news_of_death();
  News news_of_ending();
  bool has_stuck_in_handler();
  void copy_tables();

  std::filesystem::path path_;
  LiveTape tape_;
  Sampler sampler_{tape_};
  IdleTimers idle_timers_;
  TimeKeeper time_keeper_;
  tape::ProcessImages images_;
  std::optional<host::TaskStatus> status_;
  std::optional<host::TaskStatus> first_status_;
  uint32_t ticket_ = 0;
  uint64_t activity_at_status_ = 0;
  uint64_t status_due_ = 0;
  uint64_t alive_at_ = 0;
  uint64_t held_until_ = 0;
  uint64_t activity_at_stacks_ = 0;
  uint64_t handler_time_ = 0;  // the ending whose handler is being timed
  uint64_t handler_ns_ = 0;
  bool has_left_ = false;
  bool has_final_ending_ = false;
  bool is_final_ = false;  // the tables will not be copied again
  DeathWatch death_watch_;
};

}  // namespace ranktape::watch
