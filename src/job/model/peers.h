// Who is at the other end of workers, queue pairs and segments.
#pragma once

#include <mutex>
#include <unordered_map>

#include "job/model/job.h"

namespace ranktape::job {

// Threads may share it.
class Peers {
 public:
  explicit Peers(const Job& job) : job_(job) {}

  // These give null for a process that was not recorded.
  const Rank* with_id(PeerId id) const;
  const Rank* owner_of_segment(const Rank& mapper, uint64_t identity) const;

 private:
  struct Owner {
    const Rank* rank;
    Time since;
  };
  struct HostSegments {
    std::vector<const Rank*> unread;
    std::map<uint64_t, Owner> owners;
  };

  // Both are filled in when first asked for, which most diagnoses never do.
  const Job& job_;
  mutable std::mutex mutex_;
  mutable std::optional<std::unordered_map<PeerId, const Rank*>> by_id_;
  mutable std::map<std::string_view, HostSegments> by_host_;
};

}  // namespace ranktape::job
