// The words for launcher-stuck.
#include "report/wording/writer.h"

namespace ranktape::report {

void word(Writer& out, const diagnose::LauncherStuck& facts) {
  const job::LingeringLauncher& launcher = *facts.launcher;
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
