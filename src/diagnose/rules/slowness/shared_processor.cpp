// shared-processor: ranks or their threads are bound to the same processors, and queue there while others
// idle.
#include "diagnose/explanation.h"

namespace ranktape::diagnose {

std::optional<Explanation> SharedProcessor::of_timing(const AnalyzedWorld& world) {
  std::map<std::pair<std::string_view, std::vector<int32_t>>, std::vector<const job::Rank*>> by_binding;
  size_t allowance = world.detail_allowance();
  for (const job::Rank& rank : world.ranks) {
    const tape::Timing& timing = rank.timing;
    if (timing.queued_threads < kLeastLostShare * std::max(timing.runnable_threads, 1.0F)) continue;
    by_binding[{rank.host->name, world.details(rank).time.processors}].push_back(&rank);
    if (--allowance == 0) break;
  }
  std::optional<SharedProcessor> worst;
  Ranks culprits;
  for (const auto& [binding, ranks] : by_binding) {
    SharedProcessor facts{ranks[0]};
    for (const job::Rank* rank : ranks) {
      facts.ranks.push_back(rank->rank);
      facts.runnable_threads += rank->timing.runnable_threads;
    }
    // They also queue behind other jobs, which is not for their own binding to mend.
    const float lost_share = 1 - static_cast<float>(binding.second.size()) / facts.runnable_threads;
    if (lost_share < kLeastLostShare || world.details(*ranks[0]).time.idle_processors.empty()) continue;
    facts.lost_seconds = lost_share * timed_seconds(world);
    append(culprits, facts.ranks);
    if (!worst || facts.lost_seconds > worst->lost_seconds) worst = std::move(facts);
  }
  if (!worst) return std::nullopt;
  return Explanation{*worst, sorted(std::move(culprits)), Doubt::none, job::Blame::environment};
}

}  // namespace ranktape::diagnose
