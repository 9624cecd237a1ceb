// wrong-launcher: the launcher started several processes, and MPI made each a job of its own.
#include "diagnose/explanation.h"

namespace ranktape::diagnose {

std::optional<Explanation> WrongLauncher::of_world(const AnalyzedWorld& world) {
  Explanation found{.doubt = Doubt::none, .blame = job::Blame::environment, .outcome = job::Outcome::error};
  for (const job::Rank& rank : world.ranks) {
    if (rank.numbering.is_singleton()) found.culprits.push_back(rank.rank);
    if (rank.end.kind == job::EndKind::fault) found.outcome = job::Outcome::crash;
  }
  if (found.culprits.empty()) return std::nullopt;
  const job::Rank* first = world.find(found.culprits[0]);
  found.facts = WrongLauncher{first};
  // Slurm is also used to start many independent programs at once.
  found.is_proven = first->numbering.launcher != tape::Launcher::slurm;
  return found;
}

}  // namespace ranktape::diagnose
