// What a recording says about a process as a whole.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ranktape::tape {

// The smallest that a system has. Its own is page_bytes().
inline constexpr size_t kPage = 4096;

// `other` is known only by having the standard ABI.
enum class Library : uint8_t { none, open_mpi, mpich, unknown, other };
enum class Launcher : uint8_t { none, open_mpi, hydra, slurm, other, torchrun, flux, pals };
// Of a process that began with no communication library, and is recorded because it has a rank's variables.
enum class Standing : uint8_t { none, launched, below_wrapper };
enum class Phase : uint8_t { started, initializing, running, finalizing, finalized };

// What a process could not record.
enum class Loss : uint8_t {
  threads,
  requests,
  channels,
  comms,
  groups,
  locks,
  modules,
  transport,
  calls,
  incidents,
  ucx_internals,
  direct_verbs,  // mlx5's direct interface was used, which bypasses libibverbs
  // With any of these, calls may have taken place that the tape does not show.
  bound_past,       // a module's imports lead to MPI or OpenSHMEM, and not to the recorder
  looked_up,        // dlsym() has given out such a function
  unchecked,        // the watcher has asked the recorder to look for those, and it has not finished
  fault_tolerance,  // MPI's extensions for it can end any wait, and are not recorded
};

}  // namespace ranktape::tape
