#include "host/processors.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "base/units.h"
#include "host/procfs.h"
#include "tape/io/files.h"

namespace ranktape::host {
namespace {

std::istringstream lines_of(const std::string& path) {
  return std::istringstream(tape::read_file(path).value_or(""));
}

// A line of /proc/PID/cgroup is "NUMBER:CONTROLLERS:PATH", and version 2 names no controllers.
uint64_t throttled_ns(int32_t pid) {
  uint64_t total = 0;
  std::istringstream groups = lines_of(fmt::format("/proc/{}/cgroup", pid));
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && fmt::format(",{},", controllers).find(",cpu,") == std::string::npos) continue;
    std::istringstream counters = lines_of(fmt::format("/sys/fs/cgroup/{}{}/cpu.stat", controllers, path));
    uint64_t value = 0;
    for (std::string name; counters >> name >> value;)
      total += name == "throttled_usec" ? value * 1000 : name == "throttled_time" ? value : 0;
  }
  return total;
}

}  // namespace

ProcessorUse processor_use(int32_t pid) {
  ProcessorUse use{.throttled_ns = throttled_ns(pid)};
  std::vector<int32_t> working;
  for (const int32_t tid : threads_of(pid)) {
    uint64_t running = 0;
    uint64_t& queued = use.queued_by_thread[tid];
    lines_of(fmt::format("/proc/{}/task/{}/schedstat", pid, tid)) >> running >> queued;
    use.running_ns += running;
    use.queued_ns += queued;
    // A helper that hardly runs may have been started before the process was bound.
    constexpr uint64_t kLeastRun = 100 * kMillisecond;
    if (tid == pid || running >= kLeastRun) working.push_back(tid);
  }
  use.processors = processors_of(working);
  return use;
}

std::vector<int32_t> processors_of(std::span<const int32_t> threads) {
  cpu_set_t all{};
  for (const int32_t tid : threads)
    if (cpu_set_t own{}; sched_getaffinity(tid, sizeof own, &own) == 0) CPU_OR(&all, &all, &own);
  std::vector<int32_t> processors;
  for (int32_t processor = 0; processor < CPU_SETSIZE; processor++)
    if (CPU_ISSET(processor, &all)) processors.push_back(processor);
  return processors;
}

std::map<int32_t, uint64_t> idle_ns_by_processor() {
  static const auto tick_ns = kSecond / static_cast<uint64_t>(sysconf(_SC_CLK_TCK));
  const std::vector<int32_t> allowed = processors_of(std::array{0});
  std::map<int32_t, uint64_t> all;
  std::istringstream lines = lines_of("/proc/stat");
  for (std::string line; std::getline(lines, line) && line.starts_with("cpu");) {
    if (line.starts_with("cpu ")) continue;
    int32_t processor = 0;
    uint64_t busy = 0;
    uint64_t idle = 0;
    std::istringstream(line.substr(3)) >> processor >> busy >> busy >> busy >> idle;
    if (std::ranges::binary_search(allowed, processor)) all[processor] = idle * tick_ns;
  }
  return all;
}

}  // namespace ranktape::host
