#include "watch/monitor.h"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "host/procfs.h"
#include "job/load/inventory.h"
#include "job/load/launcher_file.h"
#include "job/load/recording_files.h"
#include "report/listing.h"
#include "tape/format/path_pattern.h"
#include "tape/io/files.h"
#include "watch/requests.h"
#include "watch/stuck_start.h"

namespace ranktape::watch {
namespace {

using job::Finding;
using job::Outcome;

constexpr uint64_t kStacksLimit = 5 * kSecond;
// The hosts' answer may refute a proof, so it is worth a longer wait.
constexpr uint64_t kProofLimit = 30 * kSecond;
// A launcher takes about this long to end a job that has failed, and `run` then reports once.
constexpr uint64_t kTeardownTime = 3 * kSecond;
constexpr uint64_t kShortestLauncherRest = 250 * kMillisecond;
constexpr size_t kMostWithdrawn = 32;
constexpr uint64_t kRestPerLook = 10;
constexpr uint64_t kLongestRest = 200 * kMillisecond;
// `prune` takes a recording that nobody writes to for abandoned, and a script may run for days with no rank.
constexpr uint64_t kRefreshPeriod = 3600 * kSecond;
constexpr uint64_t kRestPerHost = 20 * kMillisecond;

bool has_moved_since(const job::Job& job, const Finding& finding, uint64_t time) {
  if (static_cast<size_t>(finding.world) >= job.worlds.size()) return true;
  const auto has_moved = [&](int32_t number) {
    const job::Rank* rank = job.worlds[static_cast<size_t>(finding.world)].find(number);
    if (rank == nullptr) return false;
    const job::End& end = rank->end;
    return (end.kind == job::EndKind::completed && !end.after_stop && end.time > time) ||
           (rank->seen - rank->quiet_ns() > time && rank->quiet_ns() < job.manifest.hang_after_ns);
  };
  return std::any_of(finding.culprits.begin(), finding.culprits.end(), has_moved) ||
         std::any_of(finding.victims.begin(), finding.victims.end(), has_moved);
}

// Worlds are in the order of their starts, and an earlier job may have had the same pid.
int32_t world_of_process(const job::Job& job, int32_t pid) {
  for (auto world = job.worlds.rbegin(); world != job.worlds.rend(); ++world)
    for (const job::Rank& rank : world->ranks)
      if (rank.pid == pid && rank.host->name == host::host_name()) return world->index;
  return INT32_MAX;
}

std::string user_name() {
  const passwd* entry = getpwuid(geteuid());
  return entry != nullptr ? entry->pw_name : std::to_string(geteuid());
}

}  // namespace

void name_job(job::Manifest& manifest) {
  manifest.id = tape::first_variable(tape::kJobIdVariables);
  const char* array = getenv(tape::kArrayJobVariable);
  const char* index = getenv(tape::kArrayIndexVariable);
  if (array != nullptr && index != nullptr) manifest.array_id = fmt::format("{}_{}", array, index);
  manifest.user = user_name();
}

Monitor::Monitor(std::filesystem::path recording, job::Manifest manifest, Policy policy)
    : recording_(std::move(recording)), policy_(policy), manifest_(std::move(manifest)) {
  manifest_.hang_after_ns = policy.hang_after_ns;
  name_job(manifest_);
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
  alert.job.is_awaited = !policy_.is_strict;
  alert.diagnosis = report::diagnosis_of(alert.job);
  std::vector<Finding>& findings = alert.diagnosis.findings;
  const int32_t first_world = policy_.member_pid != 0 ? world_of_process(alert.job, policy_.member_pid) : 0;
  std::erase_if(findings,
                [&](const Finding& finding) { return finding.world < first_world || finding.is_in_library; });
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
      const bool waits = (rank.state() == job::State::waiting || rank.is_without_calls()) &&
                         rank.quiet_ns() >= std::max(policy_.hang_after_ns, kTeardownTime);
      if (!rank.end.is_dead && (rank.end.stuck_in_handler_ns != 0 || (waits && policy_.ends_likely)))
        return true;
    }
  }
  return false;
}

// Open MPI 4's mpirun now and then deadlocks in its own teardown. Gives its pid, once.
int32_t Monitor::launcher_stuck_after_failure() {
  const uint64_t now = tape::clock_ns();
  if (!ended_ || ended_->have_succeeded || has_told_launcher_ || now < launcher_due_ ||
      std::ranges::none_of(told_, [](const Told& told) { return told.finding.outcome != Outcome::hang; }))
    return 0;
  launcher_due_ = now + kTeardownTime / 2;
  const std::optional<job::LingeringLauncher> launcher = find_idle_launcher(*ended_);
  idle_since_ = !launcher ? 0 : idle_since_ != 0 ? idle_since_ : now;
  // What a rank has left behind may still be at work.
  has_told_launcher_ = launcher && (launcher->holders.empty()
                                        ? now - idle_since_ >= kTeardownTime
                                        : policy_.ends_likely && now - idle_since_ >= policy_.hang_after_ns);
  return has_told_launcher_ ? launcher->pid : 0;
}

// Says whether the recording has changed.
bool Monitor::update_lingering_launcher() {
  const uint64_t now = tape::clock_ns();
  if (!ended_ || !ended_->have_succeeded || now < launcher_due_ || manifest_.stop_time_ns != 0) return false;
  launcher_due_ = now + std::clamp(policy_.hang_after_ns / 8, kShortestLauncherRest, kTeardownTime);
  std::optional<job::LingeringLauncher> launcher = find_idle_launcher(*ended_);
  if (!launcher) return forget_lingering_launcher();
  if (idle_since_ == 0) idle_since_ = now;
  launcher->lingered_ns = now - idle_since_;
  // A launcher's own teardown takes a moment, however short --hang-after is.
  if (launcher->lingered_ns < std::max(policy_.hang_after_ns, launcher->holders.empty() ? kTeardownTime : 0))
    return false;
  return tape::replace_file(recording_ / job::kLauncherName, job::launcher_text(*launcher)) &&
         !std::exchange(has_saved_launcher_, true);
}

// The same. A look reads all of /proc, and a job that uses no MPI never gets a rank, so the looks grow rare.
bool Monitor::update_stuck_start() {
  const uint64_t now = tape::clock_ns();
  const uint64_t age = tape::clock_ns(CLOCK_REALTIME) - manifest_.start_ns;
  const uint64_t threshold = std::max(policy_.hang_after_ns, job::kLeastStart);
  if (!starting_world_ || age < threshold / 2 || now < launcher_due_ || manifest_.stop_time_ns != 0)
    return false;
  launcher_due_ = now + std::min(age / 10, threshold);
  std::optional<job::LingeringLauncher> launcher = find_stuck_start(symbols_);
  if (!launcher) return forget_lingering_launcher();
  launcher->world = *starting_world_;
  has_saved_launcher_ = tape::replace_file(recording_ / job::kLauncherName, job::launcher_text(*launcher));
  return has_saved_launcher_;
}

bool Monitor::forget_lingering_launcher() {
  idle_since_ = 0;
  return std::exchange(has_saved_launcher_, false) && unlink((recording_ / job::kLauncherName).c_str()) == 0;
}

std::optional<Alert> Monitor::look(bool is_urgent) {
  const uint64_t now = tape::clock_ns();
  if (now - refreshed_at_ >= kRefreshPeriod) {
    refreshed_at_ = now;
    job::update_manifest(recording_, manifest_);
  }
  if (now < rests_until_ && !is_urgent) return std::nullopt;
  const uint64_t limit = std::ranges::any_of(suspects_, &Finding::proven) ? kProofLimit : kStacksLimit;
  if (manifest_.ended_hang ||
      (request_ != 0 && !is_urgent && now - requested_at_ < limit && !is_served(recording_, request_)))
    return std::nullopt;
  const bool has_stacks = std::exchange(request_, 0) != 0;
  const bool is_due = !suspects_.empty() && !is_told(suspects_[0]) && suspects_[0].outcome != Outcome::hang &&
                      now - suspected_at_ >= kTeardownTime;
  const int32_t stuck = launcher_stuck_after_failure();
  const bool has_launcher_news = update_lingering_launcher() || update_stuck_start();
  if (!has_changed() && !has_stacks && !is_due && stuck == 0 && !has_launcher_news) return std::nullopt;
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
  for (const Finding& finding : alert.diagnosis.findings)
    if (finding.is_slowness && alert.job.live && told_slowness_.insert(finding.kind).second)
      alert.found.push_back(finding);
  const std::optional<EndedRanks> earlier = std::exchange(ended_, ended_ranks_of(alert.job));
  const bool was_starting = starting_world_.has_value();
  starting_world_ = !awaits_ranks(alert.job)
                        ? std::nullopt
                        : std::optional(alert.job.worlds.empty() ? 0 : alert.job.worlds.back().index);
  if (starting_world_ ? !was_starting : !ended_ || !earlier || ended_->world != earlier->world) {
    forget_lingering_launcher();
    has_told_launcher_ = false;
    launcher_due_ = now + kShortestLauncherRest;
  }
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
  const bool has_given_up_start = starting_world_ && status != 0;
  if (manifest_.stop_time_ns == 0 && command_signal == 0 && !has_given_up_start) forget_lingering_launcher();
  job::update_manifest(recording_, manifest_);
  // It comes first, so that a host which writes meanwhile makes the synopsis void.
  const std::optional<job::StoredRecording> stored = job::stored_recording(recording_);
  Alert alert = assess();
  // Without `run`, other hosts may still be at work, and the findings of earlier jobs are left out here.
  if (stored && policy_.member_pid == 0)
    job::write_manifest_file(recording_,
                             {manifest_, report::synopsis_of(alert.job, alert.diagnosis), stored->contents});
  tell(alert);
  for (const Finding& finding : alert.diagnosis.findings)
    if (!finding.is_error() && !finding.withdrawn) alert.found.push_back(finding);
  return alert;
}

}  // namespace ranktape::watch
