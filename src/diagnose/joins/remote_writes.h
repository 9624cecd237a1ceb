// The recent puts and atomics of OpenSHMEM, by their target.
#pragma once

#include <map>

#include "job/model/job.h"

namespace ranktape::diagnose {

struct RemoteWrite {
  const job::Rank* writer;
  const job::Access* access;
};

class RemoteWrites {
 public:
  explicit RemoteWrites(const job::World& world);

  // Those to the variables that `wait` is for, on `target`. The latest comes first.
  std::vector<RemoteWrite> into(int32_t target, const job::Operation& wait) const;
  // The same, for each rank that has any. This looks at the whole job.
  std::map<int32_t, std::vector<RemoteWrite>> into_all(const job::Operation& wait) const;

 private:
  std::map<int32_t, std::vector<RemoteWrite>> by_target_;
};

}  // namespace ranktape::diagnose
