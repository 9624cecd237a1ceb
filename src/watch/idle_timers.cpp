#include "watch/idle_timers.h"

#include <algorithm>

#include "host/procfs.h"
#include "tape/format/futex.h"

namespace ranktape::watch {
namespace {

constexpr uint64_t kWorthTelling = 200 * kMillisecond;
// The kernel's unit of processor time.
constexpr uint64_t kBriefRun = 10 * kMillisecond;

}  // namespace

void IdleTimers::tick(const LiveTape& tape, uint64_t elapsed_ns) {
  std::map<int32_t, Counters> threads;
  uint64_t activity = 0;
  bool in_call = false;
  runtime_threads_.clear();
  for (const tape::Thread& thread : tape.threads()) {
    const auto tid = static_cast<int32_t>(tape::load(thread.tid));
    if (tid != 0 && thread.of_runtime != 0) runtime_threads_.push_back(tid);
    if (tid == 0 || thread.of_runtime != 0) continue;
    const Counters before = threads_[tid];
    Counters& now = threads[tid] = {tape::load(thread.activity), tape::load(thread.polls)};
    now.quiet_ns = now.activity == before.activity ? before.quiet_ns + elapsed_ns : 0;
    now.poll_idle_ns = now.polls == before.polls ? before.poll_idle_ns + elapsed_ns : 0;
    activity += now.activity + static_cast<uint64_t>(tid);
    in_call = in_call || thread.inside != 0 || now.poll_idle_ns < now.quiet_ns / 2;
  }
  if (const tape::Process& process = tape.process(); process.is_rank_without_calls()) {
    if (elapsed_ns != 0) work_.update(process.pid);
    activity = work_.signs();
    threads[process.pid] = {.activity = activity,
                            .quiet_ns = activity == activity_ ? quiet_ns_ + elapsed_ns : 0};
    in_call = true;
  }
  threads_ = std::move(threads);
  quiet_ns_ = activity == activity_ ? quiet_ns_ + elapsed_ns : 0;
  activity_ = activity;
  if (quiet_ns_ == 0) looks_.clear();
  const bool on_mutex = std::any_of(looks_.begin(), looks_.end(),
                                    [](const auto& look) { return look.second.view.mutex_owner != 0; });
  waiting_ = quiet_ns_ >= kWorthTelling && (in_call || on_mutex);

  std::map<uint64_t, Counters> workers;
  for (const tape::Worker& worker : tape.workers()) {
    if (worker.life.created == 0 || worker.life.ended != 0) continue;
    const Counters before = workers_[worker.handle];
    Counters& now = workers[worker.handle] = {.polls = tape::load(worker.progress)};
    now.poll_idle_ns = now.polls == before.polls ? before.poll_idle_ns + elapsed_ns : 0;
  }
  workers_ = std::move(workers);
}

void IdleTimers::note_disturbance() {
  for (auto& [tid, look] : looks_) look.is_disturbed = true;
}

void IdleTimers::look_at(int32_t pid, int32_t tid, Sampler& sampler, std::map<int32_t, Look>& looks) {
  const std::optional<host::TaskStatus> status = host::thread_status(pid, tid);
  if (!status || status->is_exiting) return;
  const uint64_t now = tape::clock_ns();
  const auto before = looks_.find(tid);
  const bool is_new = before == looks_.end();
  Look& look = looks[tid] = is_new ? Look{{}, 0, now, status->processor_ns} : before->second;
  look.view = {.tid = tid, .name = status->name, .state = std::string(1, status->state)};
  look.view.processor_share = now - look.first_time > kWorthTelling
                                  ? static_cast<double>(status->processor_ns - look.first_processor_ns) /
                                        static_cast<double>(now - look.first_time)
                                  : static_cast<double>(status->state == 'R');
  // Taking its stack wakes a sleeper, which on a busy host then queues for a processor to go back to sleep.
  if (status->state == 'R' && look.is_disturbed && before->second.view.state == "S" &&
      before->second.view.mutex_owner == 0 && status->processor_ns - look.processor_ns <= kBriefRun) {
    look.view = before->second.view;
    return;
  }
  const bool was_disturbed = std::exchange(look.is_disturbed, false);
  look.processor_ns = status->processor_ns;
  if (status->state == 'R' || status->is_stopped() ||
      std::find(runtime_threads_.begin(), runtime_threads_.end(), tid) != runtime_threads_.end())
    return;
  look.switches = host::switch_count(pid, tid);
  const bool slept_on = !is_new && before->second.view.state != "R" &&
                        (was_disturbed || look.switches == before->second.switches);
  if (!slept_on) return sampler.describe_sleep(look.view);
  const tape::ThreadView& earlier = before->second.view;
  look.view.system_call = earlier.system_call;
  look.view.arguments = earlier.arguments;
  look.view.descriptor = earlier.descriptor;
  look.view.mutex_owner = earlier.mutex_owner;
  look.view.asleep_ns = earlier.asleep_ns + (quiet_ns_ - looked_at_);
}

void IdleTimers::describe(int32_t pid, Sampler& sampler, tape::ProcessView& view) {
  std::map<int32_t, Look> looks;
  if (quiet_ns_ >= job::kSettled && pid != 0)
    for (const int32_t tid : host::threads_of(pid)) look_at(pid, tid, sampler, looks);
  view.all_threads = !looks.empty();
  looks_ = looks;
  looked_at_ = quiet_ns_;
  for (const auto& [tid, counters] : threads_) {
    tape::ThreadView& thread = looks[tid].view;
    thread.tid = tid;
    thread.quiet_ns = counters.quiet_ns;
    thread.poll_idle_ns = counters.poll_idle_ns;
  }
  view.threads.clear();
  for (auto& [tid, look] : looks) view.threads.push_back(std::move(look.view));
  view.workers.clear();
  for (const auto& [handle, counters] : workers_) view.workers.push_back({handle, counters.poll_idle_ns});
}

}  // namespace ranktape::watch
