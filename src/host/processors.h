// Which processors a process may use, and how much of them it gets.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace ranktape::host {

// Each is a total since the process began. Threads that have ended are left out.
struct ProcessorUse {
  uint64_t running_ns = 0;
  uint64_t queued_ns = 0;  // ready to run, with no processor
  std::map<int32_t, uint64_t> queued_by_thread;
  uint64_t throttled_ns = 0;        // of its cgroup
  std::vector<int32_t> processors;  // that a thread is bound to
};

ProcessorUse processor_use(int32_t pid);
// Those that any of these threads may run on.
std::vector<int32_t> processors_of(std::span<const int32_t> threads);

// Since the host started, of each processor that the calling thread may run on.
std::map<int32_t, uint64_t> idle_ns_by_processor();

}  // namespace ranktape::host
