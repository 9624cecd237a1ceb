// Which process is which rank of which world.
#include <algorithm>
#include <set>

#include "job/model.h"

namespace ranktape::job {
namespace {

constexpr int32_t kMostRanks = 1 << 24;

// The rank and the size of the world, or -1.
std::pair<int32_t, int32_t> numbering(const tape::Process& process) {
  const bool disagrees = process.mpi_size == 1 && process.launcher_size > 1;
  if (process.mpi_rank >= 0 && !disagrees) return {process.mpi_rank, process.mpi_size};
  return {process.launcher_rank, process.launcher_size};
}

// A rank is large, so each is moved only once.
template <typename Key>
void sort_by(std::vector<Rank>& ranks, Key key) {
  std::vector<Rank*> order;
  order.reserve(ranks.size());
  for (Rank& rank : ranks) order.push_back(&rank);
  const auto is_less = [&](const Rank* a, const Rank* b) { return key(*a) < key(*b); };
  if (std::is_sorted(order.begin(), order.end(), is_less)) return;
  std::stable_sort(order.begin(), order.end(), is_less);
  std::vector<Rank> sorted;
  sorted.reserve(ranks.size());
  for (Rank* rank : order) sorted.push_back(std::move(*rank));
  ranks = std::move(sorted);
}

// A tool that a rank runs, or a wrapper that starts it, has the launcher's variables too.
void drop_bystanders(std::vector<Rank>& processes) {
  using Seat = std::pair<uint64_t, int32_t>;
  const auto seat = [](const Rank& rank) {
    return Seat(rank.tape.process.job_key, rank.tape.process.launcher_rank);
  };
  std::set<Seat> taken;
  for (const Rank& process : processes)
    if (process.tape.process.has_called != 0) taken.insert(seat(process));
  std::vector<Rank> kept;
  kept.reserve(processes.size());
  for (Rank& process : processes) {
    const bool crashed = process.tape.ending.time != 0 && process.tape.ending.kind == tape::EndingKind::fault;
    const bool may_be_rank =
        (process.tape.process.launcher_rank >= 0 || crashed) && !process.view.fate.replaced;
    if (process.tape.process.has_called != 0 || (may_be_rank && taken.insert(seat(process)).second))
      kept.push_back(std::move(process));
  }
  processes = std::move(kept);
}

}  // namespace

std::vector<World> form_worlds(std::vector<Rank> processes) {
  sort_by(processes, [](const Rank& rank) { return rank.tape.process.start.realtime_ns; });
  drop_bystanders(processes);
  std::vector<World> worlds;
  std::map<uint64_t, std::vector<size_t>> launches;            // by job key
  std::map<std::pair<uint64_t, int32_t>, size_t> appearances;  // of a rank under a job key
  std::map<uint64_t, int32_t> unnumbered;
  for (Rank& process : processes) {
    const uint64_t key = process.tape.process.job_key;
    auto [rank, size] = numbering(process.tape.process);
    if (rank < 0 || rank >= kMostRanks) rank = unnumbered[key]++;
    std::vector<size_t>& launched = launches[key];
    const size_t nth = appearances[{key, rank}]++;
    if (nth == launched.size()) {
      launched.push_back(worlds.size());
      worlds.push_back({static_cast<int32_t>(worlds.size()), 0, {}});
    }
    World& world = worlds[launched[nth]];
    world.size = std::max({world.size, std::min(size, kMostRanks), rank + 1});
    if (world.ranks.empty()) world.ranks.reserve(std::min(static_cast<size_t>(world.size), processes.size()));
    process.rank = rank;
    process.world = world.index;
    world.ranks.push_back(std::move(process));
  }
  for (World& world : worlds) sort_by(world.ranks, [](const Rank& rank) { return rank.rank; });
  return worlds;
}

}  // namespace ranktape::job
