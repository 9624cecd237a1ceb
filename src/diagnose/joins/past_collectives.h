// Finds the first collective on which the members of a communicator differed, however long ago. Each member
// has counted its collectives by their arguments, with the number of the first and the sum of all numbers.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

struct PastMismatch {
  Mismatch first;
  uint64_t count = 1;  // of the collectives that differed, at least
};

// For a world that has finalized. One for each communicator at most.
std::vector<PastMismatch> past_mismatches(const JoinedWorld& world);

}  // namespace ranktape::diagnose
