#include "watch/idle_launcher.h"

#include <fmt/format.h>
#include <sys/syscall.h>

#include <set>

#include "host/procfs.h"
#include "stacks/live.h"
#include "tape/format/launcher.h"
#include "tape/io/files.h"
#include "watch/process_tree.h"

namespace ranktape::watch {
namespace {

using job::LingeringLauncher;

bool is_writing(int32_t pid) {
  return std::ranges::any_of(host::threads_of(pid), [&](int32_t tid) {
    const std::optional<std::string> line =
        tape::read_file(fmt::format("/proc/{}/task/{}/syscall", pid, tid));
    const int64_t number = line ? stacks::parse_system_call(*line).number : -1;
    return number == SYS_write || number == SYS_writev;
  });
}

std::map<int32_t, std::string> descriptors_of(int32_t pid) {
  std::map<int32_t, std::string> all;
  for (const std::filesystem::path& path : tape::list_directory(fmt::format("/proc/{}/fd", pid)))
    if (const int32_t number = tape::leading_number(path.filename().c_str()); number >= 0)
      all[number] = host::descriptor_target(pid, static_cast<uint64_t>(number));
  return all;
}

// The pipes and terminals that these processes have opened, by the names under which others hold them.
std::set<std::string> channels_of(std::span<const int32_t> pids) {
  constexpr std::string_view kIndex = "tty-index:";
  std::set<std::string> channels;
  for (const int32_t pid : pids) {
    for (const auto& [number, target] : descriptors_of(pid)) {
      if (target.starts_with("pipe:")) channels.insert(target);
      if (!target.ends_with("/ptmx")) continue;
      const std::string info = tape::read_file(fmt::format("/proc/{}/fdinfo/{}", pid, number)).value_or("");
      if (const size_t at = info.find(kIndex); at != std::string::npos)
        channels.insert(fmt::format("/dev/pts/{}", tape::leading_number(&info[at + kIndex.size()])));
    }
  }
  return channels;
}

// A rank's descendants keep its variables, which tell the rank. The two ends of a socket have different
// names, so the one to Hydra is known by its variable too.
std::optional<LingeringLauncher::Holder> as_holder(int32_t pid, const std::string& name,
                                                   const std::set<std::string>& channels) {
  const std::string environment = '\0' + tape::read_file(fmt::format("/proc/{}/environ", pid)).value_or("");
  const auto value_of = [&](const char* variable) -> const char* {
    const std::string start = '\0' + std::string(variable) + '=';
    const size_t at = environment.find(start);
    return at != std::string::npos ? &environment[at + start.size()] : nullptr;
  };
  LingeringLauncher::Holder holder{pid, name, tape::launcher_rank_of(value_of).rank};
  if (holder.rank < 0) return std::nullopt;
  for (const auto& [number, target] : descriptors_of(pid))
    if (channels.contains(target) ||
        (target.starts_with("socket:") && number == tape::leading_number(value_of("PMI_FD"))))
      holder.descriptors.push_back(number);
  return holder.descriptors.empty() ? std::nullopt : std::optional(std::move(holder));
}

// `own` is the launcher and its daemons. What a rank orphans stays below this process, which is a subreaper.
std::vector<LingeringLauncher::Holder> holders_of(const ProcessTree& tree, std::vector<int32_t> own) {
  constexpr size_t kMost = 64;
  std::set<std::string> channels = channels_of(own);
  // What the launcher has inherited is none of its own.
  for (int32_t pid = own[0]; pid != getpid();) {
    pid = tree[pid].parent;
    own.push_back(pid);
    for (const auto& [number, target] : descriptors_of(pid)) channels.erase(target);
  }
  std::vector<LingeringLauncher::Holder> holders;
  for (const int32_t pid : tree.below(getpid())) {
    if (holders.size() == kMost || std::ranges::find(own, pid) != own.end()) continue;
    if (std::optional<LingeringLauncher::Holder> holder = as_holder(pid, tree[pid].name, channels))
      holders.push_back(std::move(*holder));
  }
  return holders;
}

std::optional<LingeringLauncher> if_idle(const ProcessTree& tree, int32_t launcher, const EndedRanks& ranks) {
  std::vector<int32_t> own = tree.below(launcher);
  own.insert(own.begin(), launcher);
  bool sees_all_work = ranks.are_all_local;
  for (const int32_t pid : own) {
    const bool is_remote = is_remote_shell(tree[pid].name) || tree[pid].name == "srun";
    if (!(tape::is_daemon(tree[pid].name) || is_remote) || tree[pid].is_stopped() || is_writing(pid))
      return std::nullopt;
    sees_all_work = sees_all_work && !is_remote;
  }
  LingeringLauncher found{ranks.world, host::host_name(), launcher, tree[launcher].name};
  found.holders = holders_of(tree, std::move(own));
  // Elsewhere a wrapper may go on after its rank, unless the ranks are the launcher's own children.
  if (found.holders.empty() && !sees_all_work && ranks.local_parent != launcher) return std::nullopt;
  return found;
}

}  // namespace

std::optional<EndedRanks> ended_ranks_of(const job::Job& job) {
  if (job.worlds.empty()) return std::nullopt;
  const std::string here = host::host_name();
  EndedRanks ended{job.worlds.back().index, UINT64_MAX};
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      const bool is_local = rank.host->name == here;
      if (!rank.end.is_dead) return std::nullopt;
      if (world.index != ended.world) continue;
      if (rank.end.called_exec && !is_local) return std::nullopt;
      ended.first_start = std::min(ended.first_start, rank.started);
      ended.are_all_local = ended.are_all_local && is_local;
      ended.have_succeeded =
          ended.have_succeeded && rank.end.kind == job::EndKind::completed && rank.end.status == 0;
      if (is_local) ended.local_parent = rank.parent_pid;
    }
  }
  ended.are_all_local = ended.are_all_local && job.worlds.back().missing().empty();
  return ended;
}

std::optional<LingeringLauncher> find_idle_launcher(const EndedRanks& ranks) {
  const ProcessTree tree;
  for (const int32_t pid : tree.launchers()) {
    // One that is younger than these ranks belongs to the next step of a script.
    if (start_of(tree[pid]) > ranks.first_start) continue;
    if (std::optional<LingeringLauncher> found = if_idle(tree, pid, ranks)) return found;
  }
  return std::nullopt;
}

}  // namespace ranktape::watch
