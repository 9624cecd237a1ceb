#include "job/model/job.h"

#include <algorithm>

#include "job/model/own_code.h"
#include "job/model/python.h"

namespace ranktape::job {

const Rank* World::find(int32_t rank) const {
  if (const auto at = static_cast<size_t>(rank); at < ranks.size() && ranks[at].rank == rank)
    return &ranks[at];
  const auto found = std::lower_bound(ranks.begin(), ranks.end(), rank,
                                      [](const Rank& entry, int32_t wanted) { return entry.rank < wanted; });
  return found != ranks.end() && found->rank == rank ? &*found : nullptr;
}

std::vector<int32_t> World::missing() const {
  std::vector<int32_t> absent;
  if (ranks.size() == static_cast<size_t>(size)) return absent;
  for (int32_t rank = 0; rank < size; rank++)
    if (find(rank) == nullptr) absent.push_back(rank);
  return absent;
}

bool Job::has_calls() const {
  for (const World& world : worlds)
    for (const Rank& rank : world.ranks)
      if (rank.has_called || rank.is_without_calls()) return true;
  return false;
}

Time Job::last_seen() const {
  Time last = 0;
  for (const World& world : worlds)
    for (const Rank& rank : world.ranks)
      last = std::max(last, rank.end.kind != EndKind::none ? rank.end.time : rank.seen);
  return last;
}

std::vector<stacks::Frame> Job::frames(const Rank& rank, const tape::RawStack& stack) const {
  std::vector<stacks::Frame> all;
  for (size_t index = 0; index <= stack.addresses.size(); index++) {
    for (stacks::Frame& frame : merged_frames_at(*this, rank, stack, index)) {
      // A wrapper stands in for the real function, which may have left by a tail call or have no name.
      if (frame.origin == stacks::Origin::recorder) {
        const bool is_wrapper = frame.function.starts_with("MPI_") || frame.function.starts_with("ucp_") ||
                                frame.function.starts_with("ibv_") || frame.function.starts_with("rdma_") ||
                                frame.function == "shmem_init";
        if (!is_wrapper || (!all.empty() && all.back().function == frame.function)) continue;
        frame = {frame.function, "", 0, frame.module, frame.offset, stacks::Origin::runtime, false};
      }
      all.push_back(std::move(frame));
    }
  }
  const std::vector<tape::Binary>& binaries = details(rank).binaries;
  mark_own_frames(all, binaries.empty() ? std::string_view() : binaries[0].path, manifest.own);
  return all;
}

std::vector<stacks::Frame> Job::frames_of_site(const Rank& rank, Site site) const {
  if (site == 0) return {};
  tape::RawStack path{.addresses = details(rank).path_of(site)};
  for (uint64_t& address : path.addresses) address--;
  return frames(rank, path);
}

const tape::RawStack* Job::main_stack(const Rank& rank) const {
  const RankDetails& all = details(rank);
  const tape::RawStack* last =
      rank.end.has_stack() && !all.end_stack.addresses.empty() ? &all.end_stack : nullptr;
  if (last != nullptr && rank.end.kind != EndKind::terminated && !rank.end.after_stop) return last;
  if (const tape::RawStack* stack = all.stack_of(rank.main_tid())) return stack;
  return all.stacks.empty() ? last : all.stacks.data();
}

}  // namespace ranktape::job
