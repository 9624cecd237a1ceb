// Which process is which rank of which world.
#include <algorithm>
#include <set>

#include "job/model.h"

namespace ranktape::job {
namespace {

using tape::kMostRanks;

// The rank and the size of the world, or -1.
std::pair<int32_t, int32_t> numbering(const tape::Process& process) {
  const bool disagrees = process.mpi_size == 1 && process.launcher_size > 1;
  if (process.mpi_rank >= 0 && !disagrees) return {process.mpi_rank, process.mpi_size};
  return {process.launcher_rank, process.launcher_size};
}

// A tool that a rank runs, or a wrapper that starts it, has the launcher's variables too.
void drop_bystanders(std::vector<Rank*>& processes) {
  using Position = std::pair<uint64_t, int32_t>;
  const auto position = [](const Rank& rank) {
    return Position(rank.tape.process.job_key, rank.tape.process.launcher_rank);
  };
  std::set<Position> taken;
  const bool all_have_called = std::all_of(processes.begin(), processes.end(),
                                           [](const Rank* one) { return one->tape.process.has_called != 0; });
  if (all_have_called) return;
  for (const Rank* process : processes)
    if (process->tape.process.has_called != 0) taken.insert(position(*process));
  std::erase_if(processes, [&](const Rank* process) {
    const tape::Tape& tape = process->tape;
    const bool crashed = tape.ending.time != 0 && tape.ending.kind == tape::EndingKind::fault;
    const bool may_be_rank = (tape.process.launcher_rank >= 0 || crashed) && !process->view.fate.replaced;
    return tape.process.has_called == 0 && !(may_be_rank && taken.insert(position(*process)).second);
  });
}

}  // namespace

std::vector<World> form_worlds(std::deque<Rank> processes) {
  // A rank is large, so each is moved only once.
  std::vector<std::pair<uint64_t, Rank*>> starts;
  starts.reserve(processes.size());
  for (Rank& process : processes)
    starts.emplace_back(process.time_of(process.tape.process.start.ticks), &process);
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
    Launch& launch = launches[process->tape.process.job_key];
    auto [rank, size] = numbering(process->tape.process);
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
