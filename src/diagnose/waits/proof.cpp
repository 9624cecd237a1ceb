#include "diagnose/waits/proof.h"

namespace ranktape::diagnose {
namespace {

bool has_lost_track(const job::Rank& rank) {
  using tape::Loss;
  for (const Loss loss :
       {Loss::threads, Loss::requests, Loss::channels, Loss::comms, Loss::groups, Loss::locks, Loss::calls,
        Loss::bound_past, Loss::looked_up, Loss::unchecked, Loss::fault_tolerance})
    if (rank.has_lost(loss)) return true;
  return rank.may_be_misplaced;
}

// For how long no thread outside the rank's waits has been able to call MPI.
uint64_t others_still_ns(const job::Rank& rank, std::span<const Wait> waits) {
  if (!waits.empty() && waits[0].is_over() && rank.end.is_dead) return UINT64_MAX;
  if (!waits.empty() && rank.quiet_ns() < job::kSettled) return 0;
  if (!waits.empty() && (!rank.is_thread_multiple || rank.phase >= tape::Phase::finalizing))
    return UINT64_MAX;
  if (!rank.has_all_threads || (waits.empty() && thread_cycle(rank).empty())) return 0;
  uint64_t least = UINT64_MAX;
  for (const job::Thread& thread : rank.threads) {
    if (thread.of_runtime || thread.state == job::KernelState::unseen ||
        std::ranges::find(waits, &thread, &Wait::thread) != waits.end())
      continue;
    const job::Thread* awaited = thread.awaited_thread != 0 ? rank.thread(thread.awaited_thread) : nullptr;
    const bool joins =
        awaited != nullptr && awaited->state != job::KernelState::unseen && !awaited->of_runtime;
    least = std::min(least, thread.is_parked || joins ? std::max<uint64_t>(thread.asleep_ns, 1) : 0);
  }
  return least;
}

}  // namespace

std::vector<const job::Thread*> thread_cycle(const job::Rank& rank) {
  for (const job::Thread& first : rank.threads) {
    std::vector<const job::Thread*> cycle;
    for (const job::Thread* thread = &first;
         thread != nullptr && thread->awaited_thread != 0 && cycle.size() < rank.threads.size();) {
      cycle.push_back(thread);
      thread = rank.thread(thread->awaited_thread);
      // A thread that locks its own mutex again may be waiting for another to unlock it, as a signal.
      if (thread == &first && cycle.size() > 1) return cycle;
      if (thread == &first) break;
    }
  }
  return {};
}

Proof::Proof(const AnalyzedWorld& world, bool counts_ended) {
  for (int32_t rank = 0; rank < world.size; rank++) gates_.add(1);
  always_open_ = gates_.add(0);
  std::vector<Node> running;
  std::vector<Node> unsettled;
  for (int32_t number = 0; number < world.size; number++) {
    const auto node = static_cast<Node>(number);
    const job::Rank* rank = world.find(number);
    if (counts_ended && rank != nullptr && rank->end.is_dead && rank->end.is_untimely()) continue;
    const std::span<const Wait> waits = world.waits_of(number);
    const uint64_t still = rank != nullptr ? others_still_ns(*rank, waits) : 0;
    const bool is_unknown = still == 0 || rank->is_stale || rank->is_stopped() || has_lost_track(*rank);
    const bool is_recent = !is_unknown && std::min(still, rank->quiet_ns()) < kProofTime;
    const bool ended_too_soon = is_recent && rank->end.is_dead && rank->phase != tape::Phase::finalized;
    if (is_unknown || ended_too_soon) running.push_back(node);
    if (is_recent && !rank->end.is_dead) unsettled.push_back(node);
    // A rank can act again as soon as one of its threads is released.
    for (const Wait& wait : waits) gates_.connect(gate_of(wait), node);
  }
  open_ = gates_.settle(running);
  unsettled.insert(unsettled.end(), running.begin(), running.end());
  open_later_ = gates_.settle(unsettled);
}

bool Proof::is_stuck(const Need& need) const {
  if (need.releasers.size() == 1) return is_stuck(need.releasers.front());
  const auto found = sets_.find({need.releasers.identity(), need.any_releaser});
  return found != sets_.end() && !open_[found->second];
}

Node Proof::gate_of(const Need& need) {
  if (need.releasers.empty()) return always_open_;
  if (need.releasers.size() == 1) return static_cast<Node>(need.releasers.front());
  const auto [known, is_new] = sets_.try_emplace({need.releasers.identity(), need.any_releaser});
  if (!is_new) return known->second;
  known->second = gates_.add(need.any_releaser ? 1 : need.releasers.size());
  for (const int32_t rank : need.releasers) gates_.connect(static_cast<Node>(rank), known->second);
  return known->second;
}

Node Proof::gate_of(const Wait& wait) {
  if (wait.polls() || wait.is_indirect) return always_open_;
  if (wait.needs.size() == 1) return gate_of(wait.needs[0]);
  // A wait for all is stuck if one need is that surely is still open, or else if all of them are.
  std::vector<Node> inputs;
  const Node one_of_all = gates_.add(1);
  for (const Need& need : wait.needs) {
    const Node gate = gate_of(need);
    gates_.connect(gate, one_of_all);
    if (!wait.ends_with_any && !need.may_be_done) inputs.push_back(gate);
  }
  inputs.push_back(one_of_all);
  const Node gate = gates_.add(inputs.size());
  for (const Node input : inputs) gates_.connect(input, gate);
  return gate;
}

}  // namespace ranktape::diagnose
