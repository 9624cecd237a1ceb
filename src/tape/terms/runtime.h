// What belongs to MPI and the libraries below it: variables, launchers and library files. Nothing here
// allocates, because ranks use it too.
#pragma once

#include <string_view>

namespace ranktape::tape {

// Whether all ranks should have the same value of a variable. Not every MPI variable qualifies: launchers use
// some to pass each rank its own number and addresses, and those for logging do not affect communication.
constexpr bool must_agree(std::string_view name) {
  for (const std::string_view word : {"HOSTNAME", "_LOG", "verbose"})
    if (name.find(word) != std::string_view::npos) return false;
  for (const std::string_view prefix :
       {"UCX_", "OMPI_MCA_pml", "OMPI_MCA_btl", "OMPI_MCA_mtl", "OMPI_MCA_osc", "OMPI_MCA_coll",
        "OMPI_MCA_spml", "OMPI_MCA_scoll", "MPIR_CVAR_", "SHMEM_SYMMETRIC", "FI_PROVIDER"})
    if (name.starts_with(prefix)) return true;
  return false;
}

// Launchers pass their own arrangements to the ranks in the same way as the user's settings.
constexpr bool is_users_setting(std::string_view name) {
  for (const std::string_view prefix :
       {"OMPI_MCA_orte_", "OMPI_MCA_ess", "OMPI_MCA_pmix", "OMPI_MCA_initial_wdir", "OMPI_MCA_shmem_RUNTIME",
        "OMPI_MCA_mpi_oversubscribe", "OMPI_MCA_num_procs", "OMPI_MCA_cpu_type", "OMPI_MCA_PREFIXES",
        "OMPI_MCA_routed", "OMPI_MCA_plm", "MPIR_CVAR_CH3_INTERFACE_HOSTNAME"})
    if (name.starts_with(prefix)) return false;
  return true;
}

constexpr bool is_launcher_name(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const std::string_view known :
       {"mpirun", "mpiexec", "orterun", "prterun", "oshrun", "shmemrun", "srun"})
    if (name.substr(0, name.find('.')) == known) return true;
  return false;
}

// libfabric itself, or a provider that it loads.
constexpr bool is_of_libfabric(std::string_view path) {
  return path.substr(path.rfind('/') + 1).starts_with("libfabric.") || path.ends_with("-fi.so");
}

// Whether a library, by its file name, is part of MPI, OpenSHMEM, UCX or what they stand on.
constexpr bool is_runtime_library(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const std::string_view prefix :
       {"libmpi.",     "libmpi_",     "libmpich",     "libmpifort", "libmpicxx",     "libopen_mpi",
        "libopen-pal", "libopen-rte", "libopen-orte", "liboshmem",  "libmca_",       "mca_",
        "libpmi",      "libucp.",     "libuct",       "libucs",     "libucm",        "libucc",
        "libfabric.",  "libibverbs.", "librdmacm.",   "libpsm",     "libinfinipath", "libranktape."})
    if (name.starts_with(prefix)) return true;
  return is_of_libfabric(name);
}

}  // namespace ranktape::tape
