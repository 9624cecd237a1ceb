// Jobs that were started wrongly.
#include "diagnose/findings.h"

namespace ranktape::diagnose {
namespace {

std::string_view library_name(tape::Library library) {
  return library == tape::Library::mpich      ? "MPICH"
         : library == tape::Library::open_mpi ? "Open MPI"
                                              : "another MPI";
}

std::string_view launcher_name(tape::Launcher launcher) {
  switch (launcher) {
    case tape::Launcher::open_mpi: return "the mpirun of Open MPI";
    case tape::Launcher::hydra: return "Hydra, the mpirun of MPICH";
    case tape::Launcher::slurm: return "srun";
    default: return "a PMIx launcher";
  }
}

}  // namespace

std::optional<Finding> wrong_launcher(const job::World& world) {
  Finding finding{.kind = job::Kind::wrong_launcher, .outcome = job::Outcome::error, .proven = true};
  const job::Rank* first = nullptr;
  for (const job::Rank& rank : world.ranks) {
    const tape::Process& process = rank.tape.process;
    const bool is_alone = process.mpi_size == 1 && process.launcher_size > 1;
    if (is_alone && first == nullptr) first = &rank;
    if (is_alone) finding.culprits.push_back(rank.rank);
  }
  if (first == nullptr) return std::nullopt;
  const tape::Process& process = first->tape.process;
  const bool under_slurm = process.launcher == tape::Launcher::slurm;
  // Slurm is also used to start many independent programs at once.
  finding.proven = !under_slurm;
  finding.summary = fmt::format(
      "The program uses {}, and was started by {}. Its {} processes did not find each other: each is "
      "rank 0 of a world of its own.",
      library_name(process.library), launcher_name(process.launcher), process.launcher_size);
  finding.evidence = {fmt::format("the launcher says {} ranks, and MPI_Comm_size says 1 on {}",
                                  process.launcher_size, ranks_text(finding.culprits))};
  for (const tape::Binary& binary : first->binaries())
    if (file_name(binary.path).starts_with("libmpi.") || file_name(binary.path).starts_with("libmpich."))
      finding.evidence.push_back("the program loaded " + binary.path);
  finding.advice =
      under_slurm ? "Give srun the --mpi option that this library needs (see `srun --mpi=list`)."
                  : fmt::format("Use the mpirun of {}, or rebuild the program with the launcher's mpicc.",
                                library_name(process.library));
  return finding;
}

}  // namespace ranktape::diagnose
