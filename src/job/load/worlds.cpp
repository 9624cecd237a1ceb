#include "job/load/worlds.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "job/load/helpers.h"

namespace ranktape::job {
namespace {

using tape::kMostRanks;

// The rank and the size of the world, or -1.
std::pair<int32_t, int32_t> rank_and_size(const Numbering& numbering) {
  if (numbering.mpi_rank >= 0 && !numbering.is_singleton()) return {numbering.mpi_rank, numbering.mpi_size};
  return {numbering.launcher_rank, numbering.launcher_size};
}

bool ran_at_once(const Rank& earlier, const Rank& later) {
  return earlier.phase != tape::Phase::started && later.phase != tape::Phase::started &&
         !earlier.end.called_exec &&
         (earlier.end.time != 0 ? earlier.end.time : earlier.seen) > later.started;
}

// Leaves only `members`, in their order. It is done in place, because a second array of a million ranks would
// take a gigabyte.
void keep_in_order(std::vector<Rank>& processes, const std::vector<std::pair<int32_t, Rank*>>& members) {
  constexpr size_t kNowhere = SIZE_MAX;
  std::vector<size_t> places(processes.size(), kNowhere);
  for (size_t place = 0; place < members.size(); place++)
    places[static_cast<size_t>(members[place].second - processes.data())] = place;
  for (size_t i = 0; i < processes.size(); i++)
    while (places[i] != i && places[i] != kNowhere) {
      const size_t place = places[i];
      std::swap(processes[i], processes[place]);
      std::swap(places[i], places[place]);
    }
  processes.resize(members.size());
}

}  // namespace

std::vector<World> form_worlds(std::vector<Rank> processes) {
  // A rank is large, so only pointers are sorted.
  std::vector<std::pair<uint64_t, Rank*>> starts;
  starts.reserve(processes.size());
  for (Rank& process : processes) starts.emplace_back(process.started, &process);
  std::stable_sort(starts.begin(), starts.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<Rank*> order;
  order.reserve(starts.size());
  for (const auto& [time, process] : starts) order.push_back(process);
  set_helpers_apart(order);

  struct Launch {
    std::vector<size_t> worlds;
    std::unordered_map<int32_t, std::pair<size_t, const Rank*>> appearances;  // of a rank, and the latest
    int32_t unnumbered = 0;
    bool overlaps_itself = false;
  };
  // Launches one after another may have the same key, as where Hydra is given its ports.
  std::set<std::pair<uint64_t, int32_t>> sizes;
  for (const Rank* process : order)
    if (process->numbering.mpi_size > 0)
      sizes.emplace(process->numbering.job_key, rank_and_size(process->numbering).second);
  std::map<std::pair<uint64_t, int32_t>, Launch> launches;  // by job key and size
  std::vector<World> worlds;
  std::vector<std::vector<std::pair<int32_t, Rank*>>> members;
  for (Rank* process : order) {
    auto [rank, size] = rank_and_size(process->numbering);
    std::pair key(process->numbering.job_key, size);
    // Before MPI_Init a process may know no size, or only that of its part of the launch.
    if (!sizes.contains(key)) {
      const auto any = sizes.lower_bound({key.first, INT32_MIN});
      key.second = any != sizes.end() && any->first == key.first ? any->second : 0;
    }
    Launch& launch = launches[key];
    if (rank < 0 || rank >= kMostRanks) rank = launch.unnumbered++;
    auto& [count, latest] = launch.appearances[rank];
    const size_t nth = count++;
    if (const Rank* earlier = std::exchange(latest, process);
        earlier != nullptr && ran_at_once(*earlier, *process))
      launch.overlaps_itself = true;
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
  for (const auto& [key, launch] : launches)
    for (const size_t world : launch.worlds)
      for (const auto& [rank, process] : members[world])
        process->may_be_misplaced = launch.overlaps_itself && key.second > 1;
  for (auto& ranks : members) std::sort(ranks.begin(), ranks.end());
  if (worlds.size() == 1) {
    keep_in_order(processes, members[0]);
    worlds[0].ranks = std::move(processes);
    return worlds;
  }
  for (size_t i = 0; i < worlds.size(); i++) {
    worlds[i].ranks.reserve(members[i].size());
    for (const auto& [rank, process] : members[i]) worlds[i].ranks.push_back(std::move(*process));
  }
  return worlds;
}

}  // namespace ranktape::job
