// Compares the tables of counts of a collective such as MPI_Alltoallv, from the sums that its members kept.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "job/model/operations.h"

namespace ranktape::diagnose {

// Members are given by their position in the communicator.
struct Imbalance {
  // Those that are party to every disagreement. A sender and its receiver, in that order, if there is only
  // one.
  std::vector<size_t> parties;
  bool is_one_block = false;
  int64_t surplus = 0;  // bytes sent beyond those expected, in all
};

// Nothing if the members agree.
std::optional<Imbalance> imbalance_of(std::span<const job::CountSums> members);

}  // namespace ranktape::diagnose
