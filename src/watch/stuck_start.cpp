#include "watch/stuck_start.h"

#include <fmt/format.h>

#include <set>
#include <sstream>

#include "base/quantities.h"
#include "host/survey.h"
#include "stacks/binaries.h"
#include "stacks/live.h"
#include "tape/format/clock.h"
#include "tape/io/files.h"
#include "watch/process_tree.h"

namespace ranktape::watch {
namespace {

using Starter = job::LingeringLauncher::Starter;

std::string command_line_of(int32_t pid) {
  return tape::read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
}

// A rank may be a remote shell too.
bool starts_daemon(int32_t shell) {
  const std::string line = command_line_of(shell);
  return std::ranges::any_of(std::array{"orted", "prted", "hydra_"},
                             [&](const char* name) { return line.find(name) != std::string::npos; });
}

// The first argument of ssh or rsh that is neither an option nor an option's value.
std::string destination_of(int32_t pid) {
  constexpr std::string_view kTakeValues = "BbcDEeFIiJLlmOoPpQRSWw";
  std::istringstream words(command_line_of(pid));
  std::string word;
  for (bool is_skipped = true; std::getline(words, word, '\0');) {
    if (!is_skipped && !word.starts_with('-')) return word;
    is_skipped = !is_skipped && word.find_first_of(kTakeValues) == word.size() - 1;
  }
  return "";
}

class StartSurvey {
 public:
  StartSurvey(const ProcessTree& tree, int32_t launcher) : tree_(tree), launcher_(launcher) {}

  std::vector<Starter> stuck_starters() {
    std::vector<int32_t> processes = tree_.below(launcher_);
    std::erase_if(processes, [&](int32_t pid) {
      const std::string& name = tree_[pid].name;
      return !tape::is_daemon(name) &&
             !(is_remote_shell(name) && tree_[pid].parent == launcher_ && starts_daemon(pid));
    });
    for (const int32_t pid : processes) look_at(pid);
    for (const int32_t pid : tree_.ended_children(launcher_)) {
      const host::TaskStatus& status = tree_[pid];
      if (status.wait_status != 0 && (tape::is_daemon(status.name) || is_remote_shell(status.name)))
        found_.push_back({pid, status.name, {}, {}, status.wait_status});
    }
    if (found_.empty()) add_silent_shells();
    return std::move(found_);
  }

 private:
  struct Shell {
    int32_t pid;
    std::string peer_address;
  };

  void look_at(int32_t pid) {
    const std::string& name = tree_[pid].name;
    Shell shell{pid};
    for (const tape::Socket& socket : survey_.sockets_of(pid)) {
      if (socket.state == tape::Socket::established) shell.peer_address = socket.peer_address;
      // A daemon that has forked shares the socket with its child.
      if (socket.state == tape::Socket::connecting && socket.retries != 0 &&
          std::ranges::none_of(found_, [&](const Starter& one) {
            return one.unanswered.address == socket.address && one.unanswered.port == socket.port;
          }))
        found_.push_back({pid, name, is_remote_shell(name) ? destination_of(pid) : "", socket});
    }
    if (is_remote_shell(name)) shells_.push_back(shell);
  }

  // Each daemon that a remote shell starts connects back to the launcher.
  void add_silent_shells() {
    const std::vector<tape::Socket> sockets =
        shells_.empty() ? std::vector<tape::Socket>() : survey_.sockets_of(launcher_, SIZE_MAX);
    std::multiset<std::string> callers;
    std::set<int32_t> ports;
    for (const tape::Socket& socket : sockets)
      if (socket.state == tape::Socket::listening) ports.insert(socket.port);
    for (const tape::Socket& socket : sockets)
      if (socket.state == tape::Socket::established && ports.contains(socket.port))
        callers.insert(socket.peer_address);
    if (ports.empty() || callers.size() >= shells_.size()) return;
    for (const Shell& shell : shells_)
      if (!callers.contains(shell.peer_address))
        found_.push_back({shell.pid, tree_[shell.pid].name, destination_of(shell.pid)});
  }

  const ProcessTree& tree_;
  int32_t launcher_;
  host::Survey survey_;
  std::vector<Shell> shells_;
  std::vector<Starter> found_;
};

// A launcher that is asleep is not stopped for this.
std::vector<std::string> calls_of(int32_t pid, stacks::Symbols& symbols) {
  const auto read = [&](const char* name) {
    return tape::read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
  };
  const std::optional<stacks::Sample> sample =
      stacks::sample_asleep(pid, stacks::parse_system_call(read("syscall")));
  std::vector<std::string> calls;
  if (!sample) return calls;
  const std::vector<tape::Binary> binaries = stacks::mapped_binaries(pid, stacks::parse_maps(read("maps")));
  for (const uint64_t address : stacks::Unwinder(binaries, {pid}).unwind(*sample).addresses) {
    const auto binary = std::ranges::find_if(
        binaries, [&](const tape::Binary& one) { return address >= one.low && address < one.high; });
    if (binary == binaries.end()) continue;
    const stacks::Frame& frame = symbols.frames_at(*binary, address)[0];
    const std::string call = frame.function.empty() ? std::string(file_name(binary->path)) : frame.function;
    if (!frame.is_in_libc() && (calls.empty() || calls[0] != call)) calls.insert(calls.begin(), call);
  }
  return calls;
}

// A batch system may start the daemons for it, and those then connect to it.
void look_at_lone(job::LingeringLauncher& launcher, stacks::Symbols& symbols) {
  const std::vector<tape::Socket> sockets = host::Survey().sockets_of(launcher.pid);
  for (const tape::Socket& socket : sockets) {
    if (socket.state == tape::Socket::listening) continue;
    if (std::ranges::any_of(sockets, [&](const tape::Socket& one) {
          return one.state == tape::Socket::listening && one.port == socket.port;
        }))
      return launcher.connections.clear();
    launcher.connections.push_back(socket);
  }
  launcher.is_alone = true;
  launcher.calls = calls_of(launcher.pid, symbols);
}

}  // namespace

bool awaits_ranks(const job::Job& job) {
  if (job.worlds.empty()) return true;
  const job::World& last = job.worlds.back();
  return last.ranks.size() < static_cast<size_t>(last.size) &&
         std::ranges::all_of(last.ranks, [](const job::Rank& rank) {
           return rank.phase < tape::Phase::running && !rank.end.is_dead;
         });
}

std::optional<job::LingeringLauncher> find_stuck_start(stacks::Symbols& symbols) {
  constexpr size_t kMost = 64;
  const ProcessTree tree;
  for (const int32_t pid : tree.launchers()) {
    job::LingeringLauncher found{0, host::host_name(), pid, tree[pid].name};
    found.lingered_ns = tape::clock_ns(CLOCK_REALTIME) - start_of(tree[pid]);
    found.starters = StartSurvey(tree, pid).stuck_starters();
    found.starters.resize(std::min(found.starters.size(), kMost));
    if (tree.below(pid).empty() && found.name != "srun") look_at_lone(found, symbols);
    if (found.is_at_start()) return found;
  }
  return std::nullopt;
}

}  // namespace ranktape::watch
