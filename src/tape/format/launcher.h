// What launchers tell a process through its environment. Nothing here allocates, because ranks use it too.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "tape/format/variables.h"

namespace ranktape::tape {

struct LauncherRank {
  Launcher launcher = Launcher::none;
  int32_t rank = -1;
  int32_t size = -1;
  uint64_t job_key = 0;  // Hydra gives none
};

// -1 unless `text` starts with a number that is not negative.
inline int32_t leading_number(const char* text) {
  if (text == nullptr) return -1;
  char* end = nullptr;
  const long number = strtol(text, &end, 10);
  return end != text && number >= 0 && number <= INT32_MAX ? static_cast<int32_t>(number) : -1;
}

// `value_of` is like getenv().
template <typename Lookup>
LauncherRank launcher_rank_of(Lookup value_of) {
  struct Variables {
    Launcher launcher;
    const char* rank;
    const char* size;
  };
  // An MPI's own launcher may run under Slurm, whose variables then describe the daemons. torchrun may run
  // under any.
  constexpr std::array<Variables, 7> kLaunchers = {{
      {Launcher::torchrun, "RANK", "WORLD_SIZE"},
      {Launcher::open_mpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {Launcher::hydra, "PMI_RANK", "PMI_SIZE"},
      {Launcher::flux, "FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
      {Launcher::pals, "PALS_RANKID", "PMI_SIZE"},
      {Launcher::slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
      {Launcher::other, "PMIX_RANK", "PMIX_SIZE"},
  }};
  const auto hash_of = [&](std::initializer_list<const char*> names) {
    uint64_t hash = 0;
    for (const char* name : names)
      if (const char* value = value_of(name); value != nullptr) hash = hash_text(value, mix(hash, 0));
    return hash;
  };
  for (const Variables& variables : kLaunchers) {
    LauncherRank given{variables.launcher, leading_number(value_of(variables.rank)),
                       leading_number(value_of(variables.size))};
    // A batch script has SLURM_PROCID too, but it is not a task of a job step, and so not a rank.
    if (given.rank < 0 || (given.launcher == Launcher::slurm && given.size < 0)) continue;
    if (given.launcher == Launcher::torchrun) {
      // Scripts set the same variables by hand, from those of another launcher.
      if (value_of("TORCHELASTIC_RUN_ID") == nullptr) continue;
      given.job_key =
          hash_of({"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_ADDR", "MASTER_PORT"});
      return given;
    }
    // Slurm's PMI-2 sets the same variables as Hydra, but unlike Hydra it also sets PMI_JOBID.
    if (given.launcher == Launcher::hydra && value_of("PMI_JOBID") != nullptr &&
        value_of("SLURM_PROCID") != nullptr)
      given.launcher = Launcher::slurm;
    given.job_key = hash_of({"PMIX_NAMESPACE"});
    if (given.job_key == 0) given.job_key = hash_of({"FLUX_JOB_ID", "PALS_APID"});
    if (given.job_key == 0) given.job_key = hash_of({"SLURM_JOB_ID", "SLURM_STEP_ID"});
    return given;
  }
  return {};
}

// Only settings of the communication libraries are kept, and none that might be a credential.
inline bool is_allow_listed(std::string_view assignment) {
  const std::string_view name = assignment.substr(0, assignment.find('='));
  const auto contains = [&](std::string_view word) {
    return std::search(name.begin(), name.end(), word.begin(), word.end(),
                       [](char a, char b) { return lower(a) == b; }) != name.end();
  };
  // The remote keys and partition keys of RDMA are no secrets.
  if (contains("key") && !contains("_rkey") && !contains("_pkey")) return false;
  for (const std::string_view word : {"token", "secret", "pass", "cred", "auth", "_uri", "precondition"})
    if (contains(word)) return false;
  if (assignment.find('\n') != std::string_view::npos) return false;
  for (const std::string_view prefix :
       {"UCX_", "OMPI_MCA_", "MPIR_CVAR_", "MPICH_", "SHMEM_", "FI_", "I_MPI_"})
    if (name.starts_with(prefix)) return true;
  return name == "LD_PRELOAD" || name == "LD_LIBRARY_PATH" || name == "OMP_NUM_THREADS" ||
         name == "MPIEXEC_TIMEOUT";
}

}  // namespace ranktape::tape
