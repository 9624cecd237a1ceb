// launcher-stuck: the launcher cannot start its daemons, or lives on with nothing left to do after all ranks
// have ended well.
#include "diagnose/explanation.h"

namespace ranktape::diagnose {
namespace {

Explanation stuck_at_start(const AnalyzedWorld& world) {
  return {.facts = LauncherStuck{&*world.job.launcher},
          .culprits = world.missing,
          .doubt = Doubt::none,
          .blame = job::Blame::environment};
}

}  // namespace

// Where some ranks have been started, they wait in MPI_Init for the others.
std::optional<Explanation> LauncherStuck::behind_all(const AnalyzedWorld& world, const Explanation* symptom) {
  const std::optional<job::LingeringLauncher>& launcher = world.job.launcher;
  if (!launcher || launcher->starters.empty() || symptom == nullptr || !symptom->is<Stall>() ||
      world.missing.empty() || launcher->world != world.ranks[0].world)
    return std::nullopt;
  Explanation found = stuck_at_start(world);
  found.victims = symptom->victims;
  return found;
}

std::optional<Explanation> LauncherStuck::of_world(const AnalyzedWorld& world) {
  const std::optional<job::LingeringLauncher>& launcher = world.job.launcher;
  if (launcher && launcher->is_at_start()) {
    const bool is_due = launcher->lingered_ns >= std::max(world.job.manifest.hang_after_ns, job::kLeastStart);
    return is_due && world.ranks.empty() ? std::optional(stuck_at_start(world)) : std::nullopt;
  }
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
