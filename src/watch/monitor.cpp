#include "watch/monitor.h"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "host/procfs.h"
#include "job/load/recording_files.h"
#include "tape/format/variables.h"
#include "tape/io/files.h"
#include "watch/requests.h"

namespace ranktape::watch {
namespace {

using job::Finding;
using job::Outcome;

constexpr uint64_t kStacksLimit = 5 * kSecond;
// A launcher takes about this long to end a job that has failed, and `run` then reports once.
constexpr uint64_t kTeardownTime = 3 * kSecond;
constexpr size_t kMostWithdrawn = 32;
constexpr uint64_t kRestPerLook = 10;
constexpr uint64_t kLongestRest = 200 * kMillisecond;
constexpr uint64_t kRestPerHost = 20 * kMillisecond;

bool has_moved_since(const job::Job& job, const Finding& finding, uint64_t time) {
  if (static_cast<size_t>(finding.world) >= job.worlds.size()) return true;
  const auto has_moved = [&](int32_t number) {
    const job::Rank* rank = job.worlds[static_cast<size_t>(finding.world)].find(number);
    return rank != nullptr && rank->seen - rank->quiet_ns() > time &&
           rank->quiet_ns() < job.manifest.hang_after_ns;
  };
  return std::any_of(finding.culprits.begin(), finding.culprits.end(), has_moved) ||
         std::any_of(finding.victims.begin(), finding.victims.end(), has_moved);
}

// Open MPI 4's mpirun now and then deadlocks in its own teardown. Zero unless all ranks are dead, and a
// launcher on this host started them. A script may have more jobs to run.
int32_t launcher_left_by(const job::Job& job) {
  int32_t launcher = 0;
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      if (!rank.end.is_dead) return 0;
      if (rank.host->name == host::host_name()) launcher = rank.parent_pid;
    }
  }
  return tape::is_launcher_name(host::process_status(launcher).value_or(host::TaskStatus{}).name) ? launcher
                                                                                                  : 0;
}

// Worlds are in the order of their starts, and an earlier job may have had the same pid.
int32_t world_of_process(const job::Job& job, int32_t pid) {
  for (auto world = job.worlds.rbegin(); world != job.worlds.rend(); ++world)
    for (const job::Rank& rank : world->ranks)
      if (rank.pid == pid && rank.host->name == host::host_name()) return world->index;
  return INT32_MAX;
}

std::string batch_job_id() {
  for (const char* name : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"})
    if (const char* id = getenv(name)) return id;
  return "";
}

std::string user_name() {
  const passwd* entry = getpwuid(geteuid());
  return entry != nullptr ? entry->pw_name : std::to_string(geteuid());
}

}  // namespace

Monitor::Monitor(std::filesystem::path recording, job::Manifest manifest, Policy policy)
    : recording_(std::move(recording)), policy_(policy), manifest_(std::move(manifest)) {
  manifest_.hang_after_ns = policy.hang_after_ns;
  manifest_.id = batch_job_id();
  manifest_.user = user_name();
  manifest_.start_ns = tape::clock_ns(CLOCK_REALTIME);
  manifest_.clock = tape::read_file_clock(recording_);
  if (!job::update_manifest(recording_, manifest_))
    throw UserError(fmt::format("cannot write to {}: {}. Choose another directory with -o",
                                recording_.string(), std::strerror(errno)));
}

bool Monitor::has_changed() {
  const uint64_t fingerprint = job::fingerprint_of(recording_);
  return std::exchange(fingerprint_, fingerprint) != fingerprint;
}

bool Monitor::is_told(const Finding& finding) const {
  return !finding.is_error() || std::any_of(told_.begin(), told_.end(), [&](const Told& told) {
    return told.finding.has_same_cause(finding) && (told.finding.proven || !finding.proven);
  });
}

Alert Monitor::assess() {
  Alert alert{read()};
  alert.job.manifest = manifest_;
  alert.diagnosis = report::diagnosis_of(alert.job);
  std::vector<Finding>& findings = alert.diagnosis.findings;
  const int32_t first_world = policy_.member_pid != 0 ? world_of_process(alert.job, policy_.member_pid) : 0;
  std::erase_if(findings, [&](const Finding& finding) { return finding.world < first_world; });
  std::erase_if(told_, [&](const Told& told) {
    const auto is_same = [&](const Finding& other) { return other.has_same_cause(told.finding); };
    if (told.finding.outcome != Outcome::hang ||
        std::any_of(findings.begin(), findings.end(),
                    [&](const Finding& one) { return one.is_error() && is_same(one); }) ||
        (alert.diagnosis.outcome != Outcome::healthy && !has_moved_since(alert.job, told.finding, told.time)))
      return false;
    Finding& warning = alert.withdrawn.emplace_back(told.finding);
    warning.outcome = Outcome::healthy;
    warning.withdrawn = true;
    if (manifest_.withdrawn.size() < kMostWithdrawn &&
        std::none_of(manifest_.withdrawn.begin(), manifest_.withdrawn.end(), is_same))
      manifest_.withdrawn.push_back(warning);
    return true;
  });
  if (!alert.withdrawn.empty()) job::update_manifest(recording_, manifest_);
  return alert;
}

void Monitor::tell(Alert& alert) {
  for (const Finding& finding : alert.diagnosis.findings) {
    if (is_told(finding)) continue;
    std::erase_if(told_, [&](const Told& told) { return told.finding.has_same_cause(finding); });
    told_.push_back({finding, tape::clock_ns(CLOCK_REALTIME)});
    alert.found.push_back(finding);
  }
}

bool Monitor::should_end(const Alert& alert) const {
  for (const Finding& finding : alert.diagnosis.findings) {
    if (!finding.is_error() || !is_told(finding) || !policy_.ends_proven) continue;
    if (finding.outcome == Outcome::hang && (finding.proven || policy_.ends_likely)) return true;
    if (finding.outcome == Outcome::hang) continue;
    // A job may outlive its failure: stuck in a handler, or waiting for a rank that is gone.
    if (alert.diagnosis.has_stranded_ranks) return true;
    for (const job::Rank& rank : alert.job.worlds[static_cast<size_t>(finding.world)].ranks) {
      const bool waits = rank.state() == job::State::waiting &&
                         rank.quiet_ns() >= std::max(policy_.hang_after_ns, kTeardownTime);
      if (!rank.end.is_dead && (rank.end.stuck_in_handler_ns != 0 || (waits && policy_.ends_likely)))
        return true;
    }
  }
  return false;
}

bool Monitor::has_stuck_launcher() const {
  return launcher_ != 0 && tape::clock_ns() >= launcher_due_ &&
         !host::process_status(launcher_).value_or(host::TaskStatus{.is_exiting = true}).is_exiting;
}

std::optional<Alert> Monitor::look(bool is_urgent) {
  const uint64_t now = tape::clock_ns();
  if (now < rests_until_ && !is_urgent) return std::nullopt;
  if (manifest_.ended_hang ||
      (request_ != 0 && !is_urgent && now - requested_at_ < kStacksLimit && !is_served(recording_, request_)))
    return std::nullopt;
  const bool has_stacks = std::exchange(request_, 0) != 0;
  const bool is_due = !suspects_.empty() && !is_told(suspects_[0]) && suspects_[0].outcome != Outcome::hang &&
                      now - suspected_at_ >= kTeardownTime;
  const int32_t stuck = has_stuck_launcher() ? launcher_ : 0;
  if (!has_changed() && !has_stacks && !is_due && stuck == 0) return std::nullopt;
  const uint64_t cost_before = tape::clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  Alert alert = assess();
  // In a large job some host has always just written.
  rests_until_ = now + std::min(kRestPerLook * (tape::clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cost_before),
                                kLongestRest + alert.job.hosts.size() * kRestPerHost);
  std::vector<Finding> fresh;
  std::copy_if(alert.diagnosis.findings.begin(), alert.diagnosis.findings.end(), std::back_inserter(fresh),
               [&](const Finding& finding) { return !is_told(finding); });
  // A finding is told once a second snapshot, taken with stacks, shows it again.
  const bool persists =
      !fresh.empty() && std::any_of(suspects_.begin(), suspects_.end(),
                                    [&](const Finding& one) { return one.has_same_cause(fresh[0]); });
  if (!persists) suspected_at_ = now;
  if (!fresh.empty() && fresh[0].outcome != Outcome::hang) {
    if (is_urgent || now - suspected_at_ >= kTeardownTime) tell(alert);
  } else if (persists && has_stacks) {
    tell(alert);
  } else if (!fresh.empty()) {
    request_ = post_request(recording_, Ask::save);
    requested_at_ = now;
    if (request_ == 0) tell(alert);
  }
  suspects_ = std::move(fresh);
  const bool has_failed = std::any_of(told_.begin(), told_.end(),
                                      [](const Told& told) { return told.finding.outcome != Outcome::hang; });
  launcher_ = has_failed && stuck == 0 ? launcher_left_by(alert.job) : 0;
  launcher_due_ = now + kTeardownTime;
  alert.stuck_launcher = stuck;
  alert.ends_job = should_end(alert) || (stuck != 0 && policy_.ends_proven);
  if (alert.found.empty() && alert.withdrawn.empty() && !alert.ends_job && stuck == 0) return std::nullopt;
  return alert;
}

void Monitor::note_stop(int32_t signal) {
  if (manifest_.stop_time_ns == 0 || signal == 0) manifest_.stop_time_ns = tape::clock_ns(CLOCK_REALTIME);
  if (manifest_.interrupt == 0) manifest_.interrupt = signal;
  if (signal == 0 && !std::exchange(manifest_.ended_hang, true))
    for (const Told& told : told_)
      if (told.finding.outcome == Outcome::hang) manifest_.ended_for.push_back(told.finding);
  job::update_manifest(recording_, manifest_);
}

Alert Monitor::conclude(int32_t status, int32_t command_signal) {
  manifest_.status = status;
  manifest_.end_ns = tape::clock_ns(CLOCK_REALTIME);
  manifest_.command_signal = command_signal;
  job::update_manifest(recording_, manifest_);
  Alert alert = assess();
  tell(alert);
  for (const Finding& finding : alert.diagnosis.findings)
    if (!finding.is_error() && !finding.withdrawn) alert.found.push_back(finding);
  return alert;
}

}  // namespace ranktape::watch
