#include "job/load/worlds.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace ranktape::job {
namespace {

using tape::kMostRanks;

// The rank and the size of the world, or -1.
std::pair<int32_t, int32_t> rank_and_size(const Numbering& numbering) {
  if (numbering.mpi_rank >= 0 && !numbering.is_singleton()) return {numbering.mpi_rank, numbering.mpi_size};
  return {numbering.launcher_rank, numbering.launcher_size};
}

// A tool that a rank runs, or a wrapper that starts it, has the launcher's variables too.
void drop_bystanders(std::vector<Rank*>& processes) {
  if (std::ranges::all_of(processes, &Rank::has_called)) return;
  const auto position = [](const Rank& rank) {
    return std::pair(rank.numbering.job_key, rank.numbering.launcher_rank);
  };
  std::set<std::pair<uint64_t, int32_t>> taken;
  for (const Rank* process : processes)
    if (process->has_called) taken.insert(position(*process));
  std::erase_if(processes, [&](const Rank* process) {
    const bool may_be_rank = (process->numbering.launcher_rank >= 0 || process->end.kind == EndKind::fault) &&
                             !process->end.called_exec;
    return !process->has_called && !(may_be_rank && taken.insert(position(*process)).second);
  });
}

}  // namespace

std::vector<World> form_worlds(std::deque<Rank> processes) {
  // A rank is large, so each is moved only once.
  std::vector<std::pair<uint64_t, Rank*>> starts;
  starts.reserve(processes.size());
  for (Rank& process : processes) starts.emplace_back(process.started, &process);
  std::stable_sort(starts.begin(), starts.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<Rank*> order;
  order.reserve(starts.size());
  for (const auto& [time, process] : starts) order.push_back(process);
  drop_bystanders(order);

  struct Launch {
    std::vector<size_t> worlds;
    std::unordered_map<int32_t, size_t> appearances;  // of a rank
    int32_t unnumbered = 0;
  };
  std::map<uint64_t, Launch> launches;  // by job key
  std::vector<World> worlds;
  std::vector<std::vector<std::pair<int32_t, Rank*>>> members;
  for (Rank* process : order) {
    Launch& launch = launches[process->numbering.job_key];
    auto [rank, size] = rank_and_size(process->numbering);
    if (rank < 0 || rank >= kMostRanks) rank = launch.unnumbered++;
    const size_t nth = launch.appearances[rank]++;
    if (nth == launch.worlds.size()) {
      launch.worlds.push_back(worlds.size());
      worlds.push_back({static_cast<int32_t>(worlds.size()), 0, {}});
      members.emplace_back();
    }
    World& world = worlds[launch.worlds[nth]];
    world.size = std::max({world.size, std::min(size, kMostRanks), rank + 1});
    process->rank = rank;
    process->world = world.index;
    members[launch.worlds[nth]].emplace_back(rank, process);
  }
  for (size_t i = 0; i < worlds.size(); i++) {
    std::sort(members[i].begin(), members[i].end());
    worlds[i].ranks.reserve(members[i].size());
    for (const auto& [rank, process] : members[i]) worlds[i].ranks.push_back(std::move(*process));
  }
  return worlds;
}

}  // namespace ranktape::job
