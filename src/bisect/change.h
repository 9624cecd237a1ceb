// One thing that can be changed about a job, and the files that propose such changes.
#pragma once

#include "bisect/evidence.h"

namespace ranktape::bisect {

// How closely the recording ties something to the failure.
enum class Tie : uint8_t {
  shown,    // it is in the failing stacks, or the finding or a library's message names it
  serving,  // it serves the failing call
  loaded,
};

// What a job loses by a change.
enum class Cost : uint8_t { none, slight, moderate, heavy };

struct Change {
  job::Settings settings;
  std::string what;  // as "leaving out Open MPI's osc/rdma"
  // What it acts on, as "btl/sm". If a change cures a job, cheaper ones inside its part are tried next.
  std::string part;
  Tie tie = Tie::loaded;
  Cost cost = Cost::slight;
  std::string loss;        // the cost in words
  bool may_buffer = true;  // with it, a send or a collective may return sooner, which hides a deadlock
  bool is_put_back = false;
};

using Changes = std::vector<Change>;

// These add what they can propose for the job.
void add_defaults(const Evidence& evidence, Changes& changes);
void add_open_mpi(const Evidence& evidence, Changes& changes);
void add_mpich(const Evidence& evidence, Changes& changes);
void add_ucx(const Evidence& evidence, Changes& changes);
void add_libfabric(const Evidence& evidence, Changes& changes);
void add_interfaces(const Evidence& evidence, Changes& changes);

// Whether Open MPI's messages go through its own transports, and not through UCX or libfabric.
bool uses_btls(const Evidence& evidence);
bool uses_libfabric(const Evidence& evidence);

// The tie of the transports: they serve every call but those that stay within a rank.
Tie transport_tie(const Evidence& evidence);
// The tie of memory hooks, which act in any code, and above all when they are installed and removed.
Tie hook_tie(const Evidence& evidence);
constexpr Tie shown_or(bool is_shown, Tie otherwise) { return is_shown ? Tie::shown : otherwise; }

// The blocking collectives with a choice of algorithms that ranks were in, as "allreduce".
Names failing_collectives(const Evidence& evidence);

}  // namespace ranktape::bisect
