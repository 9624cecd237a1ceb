// Finds where the members of a communicator first parted. A collective that only some of them make is matched
// with the others' next one if the two look alike, and nothing shows until much later.
//
// Different lines alone prove nothing, as in `if (is_root) MPI_Bcast(...); else MPI_Bcast(...);`. What tells
// is that some members have fallen behind: they reach the hundredth call by one path in a later collective
// than the others did. The path by which they have then made more calls is where they parted.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

struct Divergence {
  // The members that have made the surplus calls, or the rest.
  struct Party {
    const job::Rank* rank;  // one of them
    Ranks ranks;
    uint64_t calls;  // by the surplus path, up to the same point of the program
  };

  job::CommId comm;
  Party more;
  Party fewer;
  job::Collective surplus;                 // its number is zero if that is too long ago to tell
  std::optional<job::Collective> matched;  // what the rest called under that number
  job::Site usual = 0;                     // of another call that `more` made, for comparison
  bool has_rejoined = true;  // if not, the surplus call is their latest, and nothing has shown a lag yet
};

// `has_mismatch` says that the members' calls are known to disagree. A mere wait may also follow a parting
// that has not shown as a lag yet.
std::optional<Divergence> find_divergence(const JoinedWorld& world, const job::Rank& member,
                                          const job::Comm& comm, bool has_mismatch);

}  // namespace ranktape::diagnose
