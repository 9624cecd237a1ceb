#include "job/model/peers.h"

#include <utility>

namespace ranktape::job {

const Rank* Peers::with_id(PeerId id) const {
  if (id == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  if (!by_id_) {
    auto& all = by_id_.emplace();
    for (const World& world : job_.worlds) {
      for (const Rank& rank : world.ranks) {
        for (const Worker& worker : rank.workers) all[worker.id] = &rank;
        for (const PeerId one : rank.queue_pair_ids) all[one] = &rank;
      }
    }
  }
  const auto found = by_id_->find(id);
  return found != by_id_->end() ? found->second : nullptr;
}

const Rank* Peers::owner_of_segment(const Rank& mapper, uint64_t identity) const {
  const std::lock_guard lock(mutex_);
  if (by_host_.empty())
    for (const World& world : job_.worlds)
      for (const Rank& rank : world.ranks) by_host_[rank.host->name].unread.push_back(&rank);
  HostSegments& host = by_host_[mapper.host->name];
  for (const Rank* rank : std::exchange(host.unread, {})) {
    for (const Segment& segment : job_.details(*rank).segments) {
      if (segment.is_peers) continue;
      Owner& owner =
          host.owners.try_emplace(segment.identity, Owner{rank, segment.life.created}).first->second;
      if (segment.life.created < owner.since) owner = {rank, segment.life.created};
    }
  }
  const auto found = host.owners.find(identity);
  return found != host.owners.end() ? found->second.rank : nullptr;
}

}  // namespace ranktape::job
