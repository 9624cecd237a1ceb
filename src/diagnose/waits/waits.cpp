#include "diagnose/waits/waits.h"

#include "diagnose/waits/layers.h"

namespace ranktape::diagnose {
namespace {

bool has_finalized_in(const job::Rank& rank, const job::Thread& thread) {
  return thread.call.call == tape::Call::MPI_Finalize && rank.phase == tape::Phase::finalized &&
         thread.quiet_ns >= job::kSettled;
}

}  // namespace

AnalyzedWorld::AnalyzedWorld(const job::Job& whole, const job::World& part) : JoinedWorld(whole, part) {
  const Stages stages(*this);
  for (const job::Rank& rank : ranks) {
    wait_starts_.resize(static_cast<size_t>(rank.rank) + 1, static_cast<uint32_t>(waits_.size()));
    if (rank.is_stopped() || rank.is_old) continue;
    for (const job::Thread& thread : rank.threads) {
      if (!thread.waits() && !has_finalized_in(rank, thread)) continue;
      const bool ends_with_any =
          thread.activity == job::Activity::polling || tape::role(thread.call.call) == tape::Role::wait_any;
      Needs needs = needs_of({*this, stages, rank, thread, implied_});
      // What has completed would have ended these waits.
      if (ends_with_any || needs.size() == 1)
        for (Need& need : needs) need.may_be_done = false;
      if (!needs.empty()) waits_.push_back({&rank, &thread, ends_with_any, std::move(needs)});
    }
  }
  wait_starts_.resize(static_cast<size_t>(size) + 1, static_cast<uint32_t>(waits_.size()));
}

std::span<const Wait> AnalyzedWorld::waits_of(int32_t rank) const {
  if (!is_rank(rank)) return {};
  const auto number = static_cast<size_t>(rank);
  return waits().subspan(wait_starts_[number], wait_starts_[number + 1] - wait_starts_[number]);
}

}  // namespace ranktape::diagnose
