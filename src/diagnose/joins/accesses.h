// Checks recent remote reads and writes against what their targets had registered at the time.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

struct BadAccess {
  enum class Landing : uint8_t { past_window, past_region, withdrawn_region, no_region };

  Landing landing;
  const job::Rank* origin;
  const job::Access* access;
  const job::Rank* target;
  uint64_t address;  // of its first byte, at the target
  const job::Comm* window = nullptr;
  std::vector<const job::Region*> regions;  // the one concerned, or with `no_region` all that were registered
};

// The first few of each rank.
std::vector<BadAccess> find_bad_accesses(const JoinedWorld& world);

// An argument of OpenSHMEM that does not lie within a symmetric segment.
struct AsymmetricArgument {
  const job::Rank* rank;
  const job::Incident* incident;
  const job::AsymmetricAddress* argument;
  const job::Region* segment;  // in which it begins, or null
};

std::vector<AsymmetricArgument> find_asymmetric_arguments(const JoinedWorld& world);

inline bool is_symmetric_segment(const job::Region& region) {
  return region.life.call == tape::Call::shmem_init && region.bytes != 0;
}

}  // namespace ranktape::diagnose
