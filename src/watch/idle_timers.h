// For how long the threads and workers of a process have been doing nothing.
#pragma once

#include <map>

#include "watch/sampler.h"
#include "watch/work_meter.h"

namespace ranktape::watch {

class IdleTimers {
 public:
  // Reads the tape's counters. `elapsed_ns` leaves out time in which the job was suspended.
  void tick(const LiveTape& tape, uint64_t elapsed_ns);

  // Fills in the view's threads and workers. Only a quiet process is looked at through the kernel.
  void describe(int32_t pid, Sampler& sampler, tape::ProcessView& view);

  // Taking stacks wakes sleeping threads, and that must not count as progress.
  void note_disturbance();

  bool is_waiting() const { return waiting_; }
  uint64_t quiet_ns() const { return quiet_ns_; }
  uint64_t activity() const { return activity_; }

 private:
  struct Counters {
    uint64_t activity = 0;
    uint64_t polls = 0;
    uint64_t quiet_ns = 0;
    uint64_t poll_idle_ns = 0;
  };
  struct Look {
    tape::ThreadView view;
    uint64_t switches = 0;
    uint64_t first_time = 0;
    uint64_t first_processor_ns = 0;
    uint64_t processor_ns = 0;
    bool is_disturbed = false;  // by taking its stack, and not looked at since
  };

  void look_at(int32_t pid, int32_t tid, Sampler& sampler, std::map<int32_t, Look>& looks);

  WorkMeter work_;
  std::map<int32_t, Counters> threads_;
  std::map<uint64_t, Counters> workers_;
  std::map<int32_t, Look> looks_;
  std::vector<int32_t> runtime_threads_;
  uint64_t activity_ = 0;
  uint64_t quiet_ns_ = 0;
  uint64_t looked_at_ = 0;  // what quiet_ns_ was at the last look
  bool waiting_ = false;
};

}  // namespace ranktape::watch
