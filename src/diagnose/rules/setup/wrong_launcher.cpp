// wrong-launcher: the launcher started several processes, and MPI made each a job of its own.
#include "diagnose/symptom.h"
#include "tape/terms/runtime.h"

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

// With none of the launcher's variables, each process is recorded as a world of its own. A job may run
// programs so on purpose, so that is no finding unless one of them fails in a call.
std::optional<Explanation> WrongLauncher::behind(const Symptom& symptom) {
  const job::Job& job = symptom.world.job;
  const auto is_alone = [](const job::World& world) {
    return world.size == 1 && !world.ranks.empty() && world.ranks[0].numbering.mpi_size == 1 &&
           world.ranks[0].numbering.launcher == tape::Launcher::none;
  };
  if (!symptom.plain.is<LibraryError, RankExited>() || job.manifest.command.empty() ||
      !tape::is_launcher_name(job.manifest.command[0]) || symptom.rank.numbering.mpi_size != 1 ||
      symptom.rank.numbering.launcher != tape::Launcher::none || job.worlds.size() < 2 ||
      !std::ranges::all_of(job.worlds, is_alone))
    return std::nullopt;
  Explanation found{.facts = WrongLauncher{&symptom.rank, job.worlds.size() - 1},
                    .culprits = {symptom.rank.rank},
                    .blame = job::Blame::environment};
  return found.rests_on_record(false);
}

}  // namespace ranktape::diagnose
