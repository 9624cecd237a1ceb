// flush-stalled: a flush, or another one-sided call, waits for a target that does not answer.
#include "diagnose/explanation.h"

namespace ranktape::diagnose {
namespace {

bool is_outside(const AnalyzedWorld& world, int32_t number) {
  return world.find(number) != nullptr && world.find(number)->state() == job::State::outside;
}

// Finds the targets that can be seen not to answer: the worker that serves the flush is not being progressed,
// or where that worker is not known, the target makes no calls.
class SilentTargets {
 public:
  explicit SilentTargets(const AnalyzedWorld& world) : world_(world), allowance_(world.detail_allowance()) {}

  Ranks of(const WaitEdge& flush) {
    const bool looks_closely = allowance_ != 0;
    allowance_ -= looks_closely ? 1 : 0;
    const RankSet& targets = flush.need->awaited;
    Ranks silent;
    Ranks answering;
    for (const ServedRequest& one :
         served_requests(world_, flush.rank(), flush.wait->thread->tid, looks_closely))
      if (one.worker != nullptr && targets.contains(one.target->rank))
        (one.worker->is_neglected() ? silent : answering).push_back(one.target->rank);
    answering = sorted(std::move(answering));
    // Flushes of all targets share their set, which is gone through only once.
    const auto [outside, is_new] = outside_.try_emplace(targets.identity());
    if (is_new || targets.identity() == nullptr) {
      outside->second.clear();
      std::ranges::copy_if(targets, std::back_inserter(outside->second),
                           [&](int32_t one) { return is_outside(world_, one); });
    } else if (!looks_closely) {
      return sorted(std::move(silent));
    }
    std::ranges::set_difference(outside->second, answering, std::back_inserter(silent));
    return sorted(std::move(silent));
  }

 private:
  const AnalyzedWorld& world_;
  size_t allowance_;
  std::map<const void*, Ranks> outside_;  // by set of targets
};

// It repeats a post that libfabric refuses, and never reads a queue.
bool is_origin_idle(const WaitEdge& flush) {
  const job::Worker* own =
      tape::layer_of(flush.operation().call) == tape::Layer::ofi ? busiest_domain(flush.rank()) : nullptr;
  return own != nullptr && own->is_neglected() && flush.wait->polls();
}

FlushStalled facts_of(const AnalyzedWorld& world, const WaitEdge& flush, int32_t target) {
  const int32_t tid = flush.wait->thread->tid;
  FlushStalled facts{
      flush, target, {flush.rank().transport_request_of(tid)}, FlushStalled::Silence::unexplained};
  for (const ServedRequest& one : served_requests(world, flush.rank(), tid, true))
    if (one.target->rank == target && facts.served.target == nullptr) facts.served = one;
  // A program that calls UCX itself progresses its workers between its calls.
  if (is_origin_idle(flush)) {
    facts.silence = FlushStalled::Silence::origin_idle;
  } else if (!tape::is_transport(flush.operation().call) && is_outside(world, target)) {
    facts.silence = FlushStalled::Silence::target_away;
  } else if (facts.served.worker != nullptr && facts.served.worker->is_neglected()) {
    facts.silence = FlushStalled::Silence::worker_starved;
  }
  return facts;
}

// Where no target is seen to be silent: those that the transport waits for, or else those that do not only
// wait in a flush themselves, or else any one.
Ranks likeliest_targets(const AnalyzedWorld& world, const WaitEdge& flush, const Ranks& flushing) {
  const RankSet& targets = flush.need->awaited;
  Ranks served;
  for (const ServedRequest& one : served_requests(world, flush.rank(), flush.wait->thread->tid, true))
    if (one.request->endpoint != 0 && targets.contains(one.target->rank)) served.push_back(one.target->rank);
  if (!served.empty()) return served;
  Ranks others;
  std::ranges::set_difference(targets, flushing, std::back_inserter(others));
  if (!others.empty()) return others;
  return {targets.front() != flush.rank().rank ? targets.front() : *(targets.end() - 1)};
}

job::Blame blame_for(const FlushStalled& facts) {
  const tape::Call call = facts.flush.operation().call;
  if (call == tape::Call::MPI_Finalize) return job::Blame::library;
  switch (facts.silence) {
    // The program is legal, and a library that needs its help to make progress is usual.
    case FlushStalled::Silence::target_away: return job::Blame::unknown;
    case FlushStalled::Silence::origin_idle:
    case FlushStalled::Silence::worker_starved:
      return tape::is_transport(call) ? job::Blame::program : job::Blame::library;
    default: return job::Blame::unknown;
  }
}

}  // namespace

std::optional<Claim> FlushStalled::weigh(const WaitGraph& /*graph*/, const Root& root) {
  if (root.shape != Root::Shape::dead_end || !root.edges[0].is(Dependency::target)) return std::nullopt;
  return Claim{Clue::kRecorded, {root.edges[0]}, &Claim::kAllAlike};
}

Explanation FlushStalled::of_waits(const WaitGraph& graph, const Claim& claim) {
  SilentTargets silent_targets(graph.world);
  Ranks culprits;
  WaitEdge shown = longest(claim.edges);
  std::optional<int32_t> shown_target;
  for (const WaitEdge& one : claim.edges) {
    const Ranks silent = is_origin_idle(one) ? Ranks{one.rank().rank} : silent_targets.of(one);
    append(culprits, silent);
    if (!silent.empty() && (!shown_target || one.waited_ns() > shown.waited_ns()))
      std::tie(shown, shown_target) =
          std::pair(one, is_origin_idle(one) ? one.need->awaited.front() : silent[0]);
  }
  if (!shown_target) culprits = likeliest_targets(graph.world, shown, claim.ranks);
  const FlushStalled facts = facts_of(graph.world, shown, shown_target.value_or(culprits[0]));
  return {facts, sorted(std::move(culprits)), shown_target ? Doubt::none : Doubt::unexplained,
          blame_for(facts)};
}

}  // namespace ranktape::diagnose
