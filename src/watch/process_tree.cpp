#include "watch/process_tree.h"

#include <unistd.h>

#include "tape/format/clock.h"
#include "tape/terms/runtime.h"

namespace ranktape::watch {

ProcessTree::ProcessTree() {
  for (const int32_t pid : host::all_processes()) {
    if (std::optional<host::TaskStatus> status = host::process_status(pid)) {
      children_.emplace(status->parent, pid);
      statuses_.emplace(pid, std::move(*status));
    }
  }
}

std::vector<int32_t> ProcessTree::below(int32_t root) const {
  std::vector<int32_t> found{root};
  for (size_t i = 0; i < found.size() && found.size() <= statuses_.size(); i++)
    for (auto [child, last] = children_.equal_range(found[i]); child != last; ++child)
      if (!statuses_.at(child->second).is_exiting) found.push_back(child->second);
  found.erase(found.begin());
  return found;
}

std::vector<int32_t> ProcessTree::ended_children(int32_t parent) const {
  std::vector<int32_t> found;
  for (auto [child, last] = children_.equal_range(parent); child != last; ++child)
    if (statuses_.at(child->second).state == 'Z') found.push_back(child->second);
  return found;
}

std::vector<int32_t> ProcessTree::launchers() const {
  std::vector<int32_t> found = below(getpid());
  std::erase_if(found, [&](int32_t pid) {
    const host::TaskStatus& status = statuses_.at(pid);
    return !tape::is_launcher_name(status.name) ||
           (status.parent != getpid() && tape::is_daemon(statuses_.at(status.parent).name));
  });
  return found;
}

// The kernel cuts a name to 15 characters.
bool is_remote_shell(std::string_view name) { return name == "ssh" || name == "rsh"; }

job::Time start_of(const host::TaskStatus& status) {
  const uint64_t since_boot = status.start_time * (kSecond / static_cast<uint64_t>(sysconf(_SC_CLK_TCK)));
  return tape::clock_ns(CLOCK_REALTIME) - tape::clock_ns(CLOCK_BOOTTIME) + since_boot;
}

}  // namespace ranktape::watch
