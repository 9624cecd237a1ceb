// Shared memory, between the rank that touches it and the rank that owns it.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

// A rank has ended with a fault in a segment that is attached, or last was at that address.
struct SegmentFault {
  const job::Rank* rank;
  const job::Segment* segment;
  const job::Rank* owner;         // null if it was not recorded
  const job::Endpoint* endpoint;  // for which it was attached, or null
};

std::optional<SegmentFault> segment_fault(const JoinedWorld& world, const job::Rank& rank, uint64_t address);

// Something that a rank did which ends a segment, or leads up to that.
struct OwnerAction {
  enum class What : uint8_t { truncated, detached, destroyed_worker, last_fence, left_pmix, ended };

  What what;
  job::Time time;
  job::Site site = 0;
  const job::Truncation* truncation = nullptr;

  bool ends_segment() const { return what != What::last_fence && what != What::left_pmix; }
};

// Up to `until`, the earliest first. `segment` and `worker` are zero where they are not known.
std::vector<OwnerAction> owner_actions(const JoinedWorld& world, const job::Rank& owner, uint64_t segment,
                                       job::PeerId worker, job::Time until);

// The rank on the host of `rank` that has truncated a segment, or null.
const job::Rank* who_truncated(const JoinedWorld& world, const job::Rank& rank, uint64_t segment);

}  // namespace ranktape::diagnose
