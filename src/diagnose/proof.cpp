#include "diagnose/proof.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

#include "job/activity.h"

namespace ranktape::diagnose {
namespace {

bool is_untimed_futex(const tape::ThreadView& thread) {
  return thread.system_call == SYS_futex && thread.arguments.size() >= 4 && thread.arguments[3] == 0;
}

// A join sleeps on a shared futex that holds the other thread's id.
int32_t awaited_thread(const tape::ThreadView& thread) {
  if (!is_untimed_futex(thread)) return 0;
  const bool is_join = (thread.arguments[1] & FUTEX_PRIVATE_FLAG) == 0;
  return is_join ? static_cast<int32_t>(thread.arguments[2]) : thread.mutex_owner;
}

bool has_lost_track(const job::Rank& rank) {
  using tape::Loss;
  for (const Loss loss :
       {Loss::threads, Loss::requests, Loss::channels, Loss::comms, Loss::groups, Loss::locks, Loss::calls})
    if (rank.tape.lost(loss) != 0) return true;
  return false;
}

// For how long no thread outside the rank's waits has been able to call MPI.
uint64_t others_still_ns(const job::Rank& rank, std::span<const Wait> waits) {
  if (!waits.empty() &&
      (rank.tape.process.thread_multiple == 0 || rank.tape.process.phase >= tape::Phase::finalizing))
    return UINT64_MAX;
  if (!rank.view.all_threads || (waits.empty() && thread_cycle(rank).empty())) return 0;
  uint64_t least = UINT64_MAX;
  for (const tape::ThreadView& thread : rank.view.threads) {
    const auto tid = static_cast<uint64_t>(thread.tid);
    if (rank.is_runtime_thread(tid) ||
        std::any_of(waits.begin(), waits.end(), [&](const Wait& wait) { return wait.thread->tid == tid; }))
      continue;
    const int32_t awaited = awaited_thread(thread);
    const bool joins = awaited != 0 && rank.thread_view(static_cast<uint64_t>(awaited)) != nullptr &&
                       !rank.is_runtime_thread(static_cast<uint64_t>(awaited));
    least = std::min(least, is_parked(thread) || joins ? std::max<uint64_t>(thread.asleep_ns, 1) : 0);
  }
  return least;
}

}  // namespace

bool is_parked(const tape::ThreadView& thread) {
  return is_untimed_futex(thread) && static_cast<uint32_t>(thread.arguments[1]) == FUTEX_WAIT_PRIVATE;
}

std::vector<const tape::ThreadView*> thread_cycle(const job::Rank& rank) {
  for (const tape::ThreadView& first : rank.view.threads) {
    std::vector<const tape::ThreadView*> cycle;
    for (const tape::ThreadView* thread = &first;
         thread != nullptr && cycle.size() < rank.view.threads.size();) {
      cycle.push_back(thread);
      thread = rank.thread_view(static_cast<uint64_t>(awaited_thread(*thread)));
      // A thread that locks its own mutex again may be waiting for another to unlock it, as a signal.
      if (thread == &first && cycle.size() > 1) return cycle;
      if (thread == &first) break;
    }
  }
  return {};
}

Proof::Proof(const Scene& scene) {
  for (int32_t rank = 0; rank < scene.world.size; rank++) gates_.add(1);
  std::vector<Node> running;
  std::vector<Node> unsettled;
  for (int32_t number = 0; number < scene.world.size; number++) {
    const auto node = static_cast<Node>(number);
    const job::Rank* rank = scene.world.find(number);
    const std::span<const Wait> waits = scene.waits_of(number);
    const uint64_t still = rank != nullptr ? others_still_ns(*rank, waits) : 0;
    const bool is_unknown = still == 0 || rank->stale || rank->is_stopped() || has_lost_track(*rank);
    const bool is_recent = !is_unknown && std::min(still, job::quiet_ns(*rank)) < kProofTime;
    const bool ended_too_soon =
        is_recent && rank->view.fate.dead && rank->tape.process.phase != tape::Phase::finalized;
    if (is_unknown || ended_too_soon) running.push_back(node);
    if (is_recent && !rank->view.fate.dead) unsettled.push_back(node);
    for (const Wait& wait : waits) gates_.connect(gate_of(wait), node);
  }
  open_ = gates_.settle(running);
  unsettled.insert(unsettled.end(), running.begin(), running.end());
  open_later_ = gates_.settle(unsettled);
}

bool Proof::is_stuck(const Need& need) const {
  const auto found = sets_.find({need.releasers.get(), need.any});
  return found != sets_.end() && !open_[found->second];
}

Node Proof::gate_of(const Need& need) {
  if (!need.releasers || need.releasers->empty()) return gates_.add(0);
  const auto [known, is_new] = sets_.try_emplace({need.releasers.get(), need.any});
  if (!is_new) return known->second;
  known->second = gates_.add(need.any ? 1 : need.releasers->size());
  for (const int32_t rank : *need.releasers) gates_.connect(static_cast<Node>(rank), known->second);
  return known->second;
}

Node Proof::gate_of(const Wait& wait) {
  if (wait.polls || wait.thread->nested != 0) return gates_.add(0);
  // A wait for all is stuck if one need is that surely is still open, or else if all of them are.
  std::vector<Node> inputs;
  const Node one_of_all = gates_.add(1);
  for (const Need& need : wait.needs) {
    const Node gate = gate_of(need);
    gates_.connect(gate, one_of_all);
    if (!wait.any && !need.maybe_done) inputs.push_back(gate);
  }
  inputs.push_back(one_of_all);
  const Node gate = gates_.add(inputs.size());
  for (const Node input : inputs) gates_.connect(input, gate);
  return gate;
}

}  // namespace ranktape::diagnose
