// launcher-stuck: all ranks have ended well, and their launcher lives on with nothing left to do.
#include "diagnose/explanation.h"

namespace ranktape::diagnose {

std::optional<Explanation> LauncherStuck::of_world(const AnalyzedWorld& world) {
  const std::optional<job::LingeringLauncher>& launcher = world.job.launcher;
  if (!launcher || world.ranks.empty() || launcher->world != world.ranks[0].world ||
      launcher->lingered_ns < world.job.manifest.hang_after_ns ||
      std::ranges::any_of(world.ranks, [](const job::Rank& rank) {
        return rank.end.kind != job::EndKind::completed || rank.end.status != 0;
      }))
    return std::nullopt;
  Ranks culprits;
  for (const job::LingeringLauncher::Holder& holder : launcher->holders)
    if (world.find(holder.rank) != nullptr) culprits.push_back(holder.rank);
  // It is never proven, because a holder may be at work, and may end by itself.
  return Explanation{.facts = LauncherStuck{&*launcher},
                     .culprits = sorted(std::move(culprits)),
                     .doubt = Doubt::none,
                     .blame = launcher->holders.empty() ? job::Blame::unknown : job::Blame::program};
}

}  // namespace ranktape::diagnose
