// MPICH, and the libraries that derive from it.
#include <fmt/format.h>

#include <algorithm>

#include "bisect/change.h"

namespace ranktape::bisect {
namespace {

void add_collective_settings(const Evidence& evidence, Changes& changes) {
  const bool is_in_collective = std::ranges::any_of(
      evidence.calls, [](tape::Call call) { return tape::is_collective(tape::role(call)); });
  for (const std::string& collective : failing_collectives(evidence)) {
    std::string large = collective;
    std::ranges::transform(large, large.begin(), [](unsigned char letter) { return std::toupper(letter); });
    changes.push_back({{{fmt::format("MPIR_CVAR_{}_INTRA_ALGORITHM", large), "nb"}},
                       fmt::format("using MPICH's nonblocking algorithm for {}", collective),
                       "coll/algorithm",
                       Tie::serving,
                       Cost::slight,
                       fmt::format("Every {} runs as a schedule, which may be slower.", collective)});
  }
  changes.push_back(
      {{{"MPIR_CVAR_DEVICE_COLLECTIVES", "none"}},
       "using MPICH's generic collectives",
       "coll",
       is_in_collective ? Tie::serving : Tie::loaded,
       Cost::moderate,
       "Collectives no longer take account of hosts, shared memory or the network's offloads."});
}

void add_local_settings(const Evidence& evidence, Changes& changes) {
  const Tie tie = transport_tie(evidence);
  const std::string twice = "Large messages within a host are copied twice.";
  // Releases without cross-memory attach of their own ignore the variable.
  changes.push_back({{{"MPIR_CVAR_CH4_CMA_ENABLE", "0"}},
                     "turning off MPICH's cross-memory attach",
                     "shm/cma",
                     shown_or(evidence.shows({"MPIDI_CMA_", "process_vm_"}), Tie::loaded),
                     Cost::slight,
                     twice});
  if (evidence.has_library("libxpmem"))
    changes.push_back({{{"MPIR_CVAR_CH4_XPMEM_ENABLE", "0"}},
                       "turning off MPICH's use of XPMEM",
                       "shm/xpmem",
                       shown_or(evidence.shows({"XPMEM", "xpmem"}), tie),
                       Cost::slight,
                       twice});
  changes.push_back(
      {{{"MPIR_CVAR_NOLOCAL", "1"}},
       "leaving out MPICH's own shared memory",
       "shm",
       shown_or(evidence.shows({"MPIDI_POSIX_", "MPIDI_SHM_", "MPIDI_IPC", "MPIDU_Init_shm"}), tie),
       Cost::moderate,
       "Messages within a host go through UCX or libfabric, and MPI_Win_allocate_shared spans "
       "one rank only."});
}

}  // namespace

void add_mpich(const Evidence& evidence, Changes& changes) {
  if (evidence.mpi != tape::Library::mpich) return;
  add_collective_settings(evidence, changes);
  if (evidence.shares_hosts && evidence.setting("MPIR_CVAR_NOLOCAL") != "1")
    add_local_settings(evidence, changes);
  if (evidence.has_library("libucp") && evidence.has_library("libfabric"))
    changes.push_back(
        {{{"MPIR_CVAR_CH4_NETMOD", evidence.uses_ucx ? "ofi" : "ucx"}},
         evidence.uses_ucx ? "using libfabric in place of UCX" : "using UCX in place of libfabric",
         evidence.uses_ucx ? "ucx" : "ofi",
         Tie::loaded,
         Cost::heavy,
         "All messages between hosts take the other library's transports, which may be TCP."});
  if (uses_libfabric(evidence) && evidence.has_windows)
    changes.push_back({{{"MPIR_CVAR_CH4_OFI_ENABLE_RMA", "0"}},
                       "emulating remote access with messages",
                       "ofi/rma",
                       transport_tie(evidence),
                       Cost::moderate,
                       "Puts and gets are slower, and need the target to be inside MPI."});
  if (evidence.has_windows && evidence.finding.outcome == job::Outcome::hang)
    changes.push_back({{{"MPIR_CVAR_ASYNC_PROGRESS", "1"}},
                       "giving each rank a progress thread",
                       "progress",
                       shown_or(evidence.finding.kind == "flush-stalled", Tie::loaded),
                       Cost::heavy,
                       "Each rank keeps a second processor busy, and its calls take locks.",
                       false});
  if (evidence.has_library("libcuda") || evidence.has_library("libamdhip") || evidence.has_library("libze_"))
    changes.push_back({{{"MPIR_CVAR_ENABLE_GPU", "0"}},
                       "turning off MPICH's support for GPUs",
                       "gpu",
                       shown_or(evidence.shows({"MPL_gpu", "MPIDI_GPU"}), Tie::loaded),
                       Cost::heavy,
                       "MPI can no longer be given buffers in GPU memory.",
                       false});
}

}  // namespace ranktape::bisect
