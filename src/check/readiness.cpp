#include "check/readiness.h"

#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

#include "host/facts.h"
#include "host/file_systems.h"
#include "host/procfs.h"
#include "tape/format/variables.h"

namespace ranktape::check {
namespace {

uint64_t limit_of(__rlimit_resource_t resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

// Traces a process that does not exist. A seccomp filter refuses that before the kernel can answer ESRCH.
std::string ptrace_text() {
  if (ptrace(PTRACE_SEIZE, INT32_MAX, 0, 0) != 0 && errno != ESRCH) return "refused by a seccomp filter";
  const std::string scope(trimmed(tape::read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0")));
  return scope == "0" || (geteuid() == 0 && scope != "3")
             ? "allowed"
             : "restricted, as kernel.yama.ptrace_scope is " + scope;
}

}  // namespace

Readiness readiness_of_host() {
  Readiness found{.host = host::host_name(),
                  .locked_bytes = limit_of(RLIMIT_MEMLOCK),
                  .core_bytes = limit_of(RLIMIT_CORE),
                  .shm_free_bytes = host::file_system_of("/dev/shm/").free_bytes,
                  .processors = static_cast<uint32_t>(sysconf(_SC_NPROCESSORS_ONLN)),
                  .ptrace = ptrace_text()};
  for (const tape::Adapter& adapter : host::adapters())
    for (const std::string& port : adapter.ports)
      found.ports.push_back(fmt::format("{}:{}", adapter.name, port));
  return found;
}

}  // namespace ranktape::check
