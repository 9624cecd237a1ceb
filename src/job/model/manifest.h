// What only the monitor knows about a job.
#pragma once

#include "base/units.h"
#include "job/model/bisection.h"
#include "job/model/finding.h"
#include "tape/terms/host.h"

namespace ranktape::job {

inline constexpr uint64_t kDefaultHangAfter = 60 * kSecond;
// A healthy start takes seconds on a busy host, however quick the job is otherwise.
inline constexpr uint64_t kLeastStart = 10 * kSecond;

struct Manifest {
  uint32_t version = 0;  // of the format that it was read from
  std::vector<std::string> command;
  std::string id;        // in the batch system
  std::string array_id;  // of a task of a job array, as in 1234_5
  std::string user;
  uint64_t start_ns = 0;  // since the epoch, as is the next; zero if it is not known
  uint64_t end_ns = 0;
  uint64_t hang_after_ns = kDefaultHangAfter;
  int32_t status = -1;         // of the command, as a shell gives it; negative while it runs
  int32_t command_signal = 0;  // that killed the command
  int32_t interrupt = 0;       // the first signal that asked `run` to stop
  bool ended_hang = false;
  bool is_snapshot = false;   // a copy that was made while the job ran
  uint64_t stop_time_ns = 0;  // since the epoch: when the job was first interrupted or told to end
  std::vector<Finding> withdrawn;
  std::vector<Finding> ended_for;  // the hangs for which ranktape ended the job
  tape::FileClock clock;           // the monitor's, in which times are given
  std::string tapes;               // their directory on each host
  std::string library;
  std::vector<std::string> rules;  // of --inject
  uint64_t seed = 0;
  std::vector<std::string> ignored;  // of --ignore
  std::vector<std::string> own;      // the paths of --own
  std::vector<std::string> notes;    // of a bundle: what its recording lacked
  bool is_damaged = false;
  Bisection bisection;
};

}  // namespace ranktape::job
