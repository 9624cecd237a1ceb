// What a watcher sees of its host from outside the processes. It is saved beside their tapes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tape/format/tape.h"
#include "tape/terms/host.h"
#include "tape/terms/surroundings.h"
#include "tape/terms/timing.h"

namespace ranktape::tape {

struct ThreadView {
  int32_t tid = 0;
  std::string name;
  std::string state;          // the letter from procfs
  uint64_t quiet_ns = 0;      // since it last entered or left a call
  uint64_t poll_idle_ns = 0;  // since it last polled
  uint64_t asleep_ns = 0;     // since it last ran
  double processor_share = 0;
  int64_t system_call = -1;
  std::vector<uint64_t> arguments;
  int32_t mutex_owner = 0;  // of the mutex that it waits for
  std::string descriptor;   // what the system call's descriptor refers to
};

struct WorkerView {
  uint64_t handle = 0;
  uint64_t idle_ns = 0;  // since it was last progressed
};

// How a process ended, or has begun to.
struct Fate {
  bool dead = false;
  bool replaced = false;     // by exec
  bool after_stop = false;   // it was ended with the rest of the job, so its end caused nothing
  bool died_alone = false;   // the host's other processes were still alive after its death
  int32_t wait_status = -1;  // as from waitpid(), where the kernel still had it
  uint64_t time_ns = 0;      // monotonic; zero if no watcher saw it
  uint64_t oom_kills = 0;    // on the host, around its death
  uint64_t stuck_in_handler_ns = 0;
  bool left_handler = false;
};

struct ProcessView {
  int32_t pid = 0;
  int32_t parent_pid = 0;
  uint64_t seen_ns = 0;  // the monotonic time at which its tables were copied
  uint64_t first_resident_bytes = 0;
  uint64_t resident_bytes = 0;
  uint64_t stopped_ns = 0;
  // All threads if the process has made no call for a while, and otherwise only those in its tape.
  std::vector<ThreadView> threads;
  bool all_threads = false;
  std::vector<WorkerView> workers;
  std::vector<RawStack> stacks;
  uint64_t stacks_ns = 0;  // monotonic
  bool stacks_current = false;
  std::string stack_trouble;
  std::string python_trouble;
  RawStack ending_stack;
  std::vector<Binary> binaries;  // mapped, but not yet in the tape's own list
  // The start and end addresses, alternating, of the memory that was mapped when the stacks were taken. Empty
  // unless a recorded buffer lay outside that memory.
  std::vector<uint64_t> mapped;
  FaultFile fault_file;
  FileSystem shared_memory;
  Surroundings surroundings;  // when the stacks were taken
  Fate fate;
  Timing timing;
  TimeDetails time_details;
  // Of a process that had no recorder, and is known only by its stacks.
  bool is_unrecorded = false;
  bool is_moving = false;
  bool lacks_stack = false;  // its core is cut short before the main stack, which has the environment
  std::string call;
};

struct HostView {
  std::string name;
  int32_t watcher_pid = 0;
  Anchor now{};
  uint32_t processes = 0;
  uint32_t request = 0;  // the number of the last request that the watcher has served
  bool finished = false;
  uint64_t memory_bytes = 0;
  uint64_t period_ns = 0;  // until it will write again
  FileClock clock;
};

}  // namespace ranktape::tape
