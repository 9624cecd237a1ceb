// The words for launcher-stuck.
#include <sys/wait.h>

#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using Starter = job::LingeringLauncher::Starter;

std::string starter_text(const Starter& starter) {
  const std::string who =
      fmt::format("{}{} (pid {})", starter.name,
                  starter.destination.empty() ? "" : " to " + starter.destination, starter.pid);
  const tape::Socket& socket = starter.unanswered;
  if (socket.peer_port != 0)
    return fmt::format("{} gets no answer to its connect from {} to {}:{}, after {}", who, socket.address,
                       socket.peer_address, socket.peer_port, counted(socket.retries + 1, "attempt"));
  if (WIFSIGNALED(starter.wait_status))
    return fmt::format("{} was ended by {}", who, signal_name(WTERMSIG(starter.wait_status)));
  if (starter.wait_status != 0)
    return fmt::format("{} has exited with status {}", who, WEXITSTATUS(starter.wait_status));
  return who + " is running, but no daemon has connected back from there";
}

void of_lone(Writer& out, const job::LingeringLauncher& launcher) {
  out.say("{} (pid {} on {}) has started no process in {}.", launcher.name, launcher.pid, launcher.host,
          duration_text(launcher.lingered_ns));
  if (!launcher.calls.empty()) out.add_evidence("it sleeps under {}", fmt::join(launcher.calls, " > "));
  for (const tape::Socket& socket : first_few(launcher.connections))
    out.add_evidence("it {} {}:{}",
                     socket.state == tape::Socket::connecting ? "is connecting to" : "has a connection to",
                     socket.peer_address, socket.peer_port);
  const bool is_in_hwloc =
      std::ranges::any_of(launcher.calls, [](const std::string& call) { return call.starts_with("hwloc_"); });
  out.advise("{}",
             is_in_hwloc
                 ? "It is still finding out the hardware. Leave out the plugin of hwloc that waits, as with "
                   "HWLOC_COMPONENTS=-gl,-opencl."
                 : "Find what it waits for there, such as a name server, a file system or the batch system.");
}

void of_start(Writer& out, const job::LingeringLauncher& launcher) {
  const Starter& first = launcher.starters[0];
  out.say("{} (pid {} on {}) has {} in {}: its {}.", launcher.name, launcher.pid, launcher.host,
          out.found.culprits.empty() ? "started no rank" : "not started " + ranks_text(out.found.culprits),
          duration_text(launcher.lingered_ns), starter_text(first));
  for (const Starter& starter : first_few(launcher.starters).subspan(1))
    out.add_evidence("{}", starter_text(starter));
  if (launcher.starters.size() > kMostLines)
    out.add_evidence("and {} more", launcher.starters.size() - kMostLines);
  out.add_evidence(
      "the launcher starts a daemon on each host, which has to connect back to it by TCP before it starts "
      "ranks");
  if (first.unanswered.peer_port != 0)
    return out.advise("Check the firewall and the route between these addresses, in both directions. {}",
                      first.destination.empty()
                          ? "The launcher picks its ports at random, unless it is given a range."
                          : "The other host may also be down.");
  out.advise(
      "{} Check that ssh reaches each host with no prompt, that MPI is installed there at the same path, and "
      "that "
      "each host resolves the name {} to an address that it can reach, not to its own loopback.",
      first.wait_status != 0 ? "Read what it printed." : "Look for a firewall between the hosts.",
      launcher.host);
}

}  // namespace

void word(Writer& out, const diagnose::LauncherStuck& facts) {
  const job::LingeringLauncher& launcher = *facts.launcher;
  if (launcher.is_alone && launcher.starters.empty()) return of_lone(out, launcher);
  if (!launcher.starters.empty()) return of_start(out, launcher);
  out.say("All ranks have ended well, but {} (pid {} on {}) has lived on for {}.", launcher.name,
          launcher.pid, launcher.host, duration_text(launcher.lingered_ns));
  if (launcher.holders.empty()) {
    out.add_evidence(
        "only its own daemons are below it, and no process of a rank holds its pipes on that host");
    return out.advise(
        "The job's work is done, so the launcher can be ended. If this recurs, look for processes that ranks "
        "leave on other hosts, and report the launcher's stack to its makers.");
  }
  out.say(" It waits for descriptors that {} still {}.",
          launcher.holders.size() == 1 ? "a child of a rank" : "children of ranks",
          launcher.holders.size() == 1 ? "holds" : "hold");
  for (const job::LingeringLauncher::Holder& holder : first_few(launcher.holders))
    out.add_evidence("{} (pid {}), which came from rank {}, holds the launcher's pipes or sockets as {} {}",
                     holder.name, holder.pid, holder.rank,
                     holder.descriptors.size() == 1 ? "descriptor" : "descriptors",
                     fmt::to_string(fmt::join(holder.descriptors, ", ")));
  if (launcher.holders.size() > kMostLines)
    out.add_evidence("and {} more", launcher.holders.size() - kMostLines);
  out.advise(
      "Have the rank wait for its child or end it. A child that is to outlive the job has to close all "
      "descriptors that it inherited, and not only 0, 1 and 2.");
}

}  // namespace ranktape::report
