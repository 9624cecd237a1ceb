// Reads the hosts' state while a job runs, and decides when it has hung. It never blocks.
#pragma once

#include <set>

#include "job/load/recording.h"
#include "report/diagnosis.h"
#include "watch/idle_launcher.h"

namespace ranktape::watch {

struct Policy {
  uint64_t hang_after_ns = job::kDefaultHangAfter;
  bool ends_proven = false;
  bool is_strict = false;
  bool ends_likely = false;
  // Where the recording may hold earlier jobs: a process of this one, on this host.
  int32_t member_pid = 0;
};

// What is new since the last look.
struct Alert {
  job::Job job;
  report::WordedDiagnosis diagnosis;
  std::vector<job::Finding> found;
  std::vector<job::Finding> withdrawn;
  bool ends_job = false;
  int32_t stuck_launcher = 0;  // it has outlived all ranks of a job that failed
};

// Fills in the user, and the id in the batch system.
void name_job(job::Manifest& manifest);

class Monitor {
 public:
  // Throws UserError if the manifest cannot be written.
  Monitor(std::filesystem::path recording, job::Manifest manifest, Policy policy);

  // With `is_urgent`, a failure is told at once, and not only if the job outlives it.
  std::optional<Alert> look(bool is_urgent = false);

  // The job is about to be stopped from outside, by `signal`, or else because it hangs.
  void note_stop(int32_t signal);

  // The last look, once the recording is saved.
  Alert conclude(int32_t status, int32_t command_signal);

  job::Job read() { return job::read_recording(recording_, symbols_, job::Depth::glance); }
  const job::Manifest& manifest() const { return manifest_; }
  const stacks::Symbols& symbols() const { return symbols_; }

 private:
  struct Told {
    job::Finding finding;
    uint64_t time;
  };

  bool has_changed();
  Alert assess();
  bool is_told(const job::Finding& finding) const;
  bool should_end(const Alert& alert) const;
  void tell(Alert& alert);
  int32_t launcher_stuck_after_failure();
  bool update_lingering_launcher();
  bool update_stuck_start();
  bool forget_lingering_launcher();

  std::filesystem::path recording_;
  Policy policy_;
  job::Manifest manifest_;
  stacks::Symbols symbols_;
  std::set<std::string> told_slowness_;  // the kinds
  std::vector<Told> told_;
  std::vector<job::Finding> suspects_;
  uint64_t suspected_at_ = 0;
  uint32_t request_ = 0;
  uint64_t requested_at_ = 0;
  uint64_t fingerprint_ = 0;
  uint64_t rests_until_ = 0;
  uint64_t refreshed_at_ = tape::clock_ns();
  std::optional<EndedRanks> ended_;
  uint64_t launcher_due_ = 0;                  // when to look at it next
  uint64_t idle_since_ = 0;                    // when it was first seen with nothing to do
  std::optional<int32_t> starting_world_ = 0;  // that lacks ranks, or of which none has come
  bool has_told_launcher_ = false;
  bool has_saved_launcher_ = false;
};

}  // namespace ranktape::watch
