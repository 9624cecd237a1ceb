#include "diagnose/joins/remote_writes.h"

#include <algorithm>

namespace ranktape::diagnose {

RemoteWrites::RemoteWrites(const job::World& world) {
  for (const job::Rank& rank : world.ranks)
    for (const job::Access& access : rank.accesses)
      if (access.window == tape::kAllPes) by_target_[access.peer].push_back({&rank, &access});
}

std::vector<RemoteWrite> RemoteWrites::into(int32_t target, const job::Operation& wait) const {
  const auto found = by_target_.find(target);
  std::vector<RemoteWrite> writes = found != by_target_.end() ? found->second : std::vector<RemoteWrite>();
  std::erase_if(writes, [&](const RemoteWrite& write) {
    return write.access->address >= wait.variable + wait.bytes ||
           write.access->address + write.access->bytes <= wait.variable;
  });
  std::ranges::sort(writes, std::greater(), [](const RemoteWrite& one) { return one.access->time; });
  return writes;
}

std::map<int32_t, std::vector<RemoteWrite>> RemoteWrites::into_all(const job::Operation& wait) const {
  std::map<int32_t, std::vector<RemoteWrite>> all;
  for (const auto& [target, unused] : by_target_)
    if (std::vector<RemoteWrite> writes = into(target, wait); !writes.empty())
      all[target] = std::move(writes);
  return all;
}

}  // namespace ranktape::diagnose
