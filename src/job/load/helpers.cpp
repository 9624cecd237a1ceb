#include "job/load/helpers.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace ranktape::job {
namespace {

using Position = std::pair<uint64_t, int32_t>;

Position position_of(const Rank& rank) { return {rank.numbering.job_key, rank.numbering.launcher_rank}; }

// A launcher may itself have been started as a rank, as torchrun by srun. And a rank may end by becoming
// another program.
void drop_false_ranks(std::vector<Rank*>& processes) {
  using Process = std::pair<std::string_view, int32_t>;  // by host and pid
  std::map<Process, tape::Launcher> launchers;
  std::set<Process> replaced;
  for (const Rank* process : processes) {
    if (process->numbering.launcher_rank >= 0)
      launchers[{process->host->name, process->parent_pid}] = process->numbering.launcher;
    if (process->has_called && process->end.called_exec) replaced.emplace(process->host->name, process->pid);
  }
  std::erase_if(processes, [&](const Rank* process) {
    const Process own{process->host->name, process->pid};
    const auto launcher = launchers.find(own);
    return process->is_without_calls() &&
           (replaced.contains(own) ||
            (launcher != launchers.end() && launcher->second != process->numbering.launcher));
  });
}

// Of the processes in one place that have made no call, the rank is the one that this favours, or else the
// first.
auto likeness_to_rank(const Rank& process) {
  const bool is_of_script = process.standing == tape::Standing::below_wrapper;
  const bool lives = process.end.kind == EndKind::none || process.end.after_stop;
  return std::tuple(process.end.kind == EndKind::fault, process.standing == tape::Standing::launched,
                    !is_of_script, is_of_script && lives,
                    is_of_script && !lives ? process.end.time - process.started : 0);
}

void drop_bystanders(std::vector<Rank*>& processes) {
  if (std::ranges::all_of(processes, &Rank::has_called)) return;
  drop_false_ranks(processes);
  std::set<Position> taken;
  for (const Rank* process : processes)
    if (process->has_called) taken.insert(position_of(*process));
  std::map<Position, const Rank*> best;
  std::set<const Rank*> kept;
  for (const Rank* process : processes) {
    const bool may_be_rank = (process->numbering.launcher_rank >= 0 || process->end.kind == EndKind::fault) &&
                             !process->end.called_exec;
    if (!may_be_rank || taken.contains(position_of(*process))) continue;
    const Rank*& holder = best[position_of(*process)];
    // Launches one after another may look alike.
    if (holder != nullptr && process->standing == tape::Standing::launched && holder->end.time != 0 &&
        holder->end.time < process->started)
      kept.insert(std::exchange(holder, nullptr));
    if (holder == nullptr || likeness_to_rank(*process) > likeness_to_rank(*holder)) holder = process;
  }
  for (const auto& [position, process] : best) kept.insert(process);
  std::erase_if(processes,
                [&](const Rank* process) { return !process->has_called && !kept.contains(process); });
}

bool uses_only_transports(const Rank& process) {
  return process.has_called && process.phase == tape::Phase::started &&
         (process.main_thread() == nullptr || tape::is_transport(process.main_thread()->call.call));
}

bool began_under(const Rank& process, const Rank& rank) {
  return &process != &rank && process.shares_host_with(rank) && !rank.end.called_exec &&
         process.started > rank.started && (rank.end.time == 0 || process.started < rank.end.time);
}

void mark_nested(const std::vector<Rank*>& processes) {
  std::multimap<int32_t, Rank*> by_parent;
  std::multimap<int32_t, Rank*> by_group;  // a launcher gives each rank its own
  std::multimap<Position, Rank*> by_position;
  for (Rank* process : processes) {
    if (process->numbering.mpi_size != 1 && !uses_only_transports(*process)) continue;
    by_parent.emplace(process->parent_pid, process);
    if (process->numbering.launcher_rank < 0 && process->process_group != 0)
      by_group.emplace(process->process_group, process);
    if (process->numbering.launcher_rank >= 0) by_position.emplace(position_of(*process), process);
  }
  for (const Rank* rank : processes) {
    if (by_parent.empty() || rank->phase == tape::Phase::started) continue;
    for (auto [entry, last] = by_parent.equal_range(rank->pid); entry != last; ++entry)
      if (began_under(*entry->second, *rank)) entry->second->is_nested = true;
    for (auto [entry, last] = by_group.equal_range(rank->process_group); entry != last; ++entry)
      if (rank->numbering.launcher_rank >= 0 && began_under(*entry->second, *rank))
        entry->second->is_nested = true;
    for (auto [entry, last] = by_position.equal_range(position_of(*rank)); entry != last; ++entry) {
      Rank& other = *entry->second;
      const bool is_alone = other.numbering.is_singleton() && !rank->numbering.is_singleton();
      if (uses_only_transports(other) || is_alone) other.is_nested = true;
    }
  }
}

}  // namespace

void set_helpers_apart(std::vector<Rank*>& processes) {
  drop_bystanders(processes);
  mark_nested(processes);
  std::erase_if(processes, [](const Rank* process) {
    return process->is_nested && uses_only_transports(*process) && process->end.kind != EndKind::none &&
           process->end.kind != EndKind::fault;
  });
  for (Rank* process : processes)
    if (process->is_nested)
      process->numbering = {.job_key = mix(process->started, static_cast<uint64_t>(process->pid)),
                            .mpi_rank = process->numbering.mpi_rank,
                            .mpi_size = process->numbering.mpi_size};
}

}  // namespace ranktape::job
