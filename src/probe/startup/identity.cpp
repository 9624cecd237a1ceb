#include "probe/startup/identity.h"

#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "probe/core/recorder.h"
#include "probe/core/system.h"
#include "probe/startup/launcher_rank.h"
#include "tape/format/variables.h"
#include "tape/terms/confinement.h"

namespace ranktape::probe {
namespace {

tape::Text write_environment() {
  std::array<char, 6144> lines;
  size_t used = 0;
  for (char** entry = environ; *entry != nullptr; entry++) {
    const std::string_view assignment = *entry;
    if (!tape::is_allow_listed(assignment) || used + assignment.size() >= lines.size()) continue;
    used += assignment.copy(&lines[used], assignment.size());
    lines[used++] = '\n';
  }
  return add_text({lines.data(), used});
}

tape::Text write_command() {
  std::array<char, 1024> buffer;
  const size_t size = read_into("/proc/self/cmdline", buffer).size();
  std::replace(buffer.begin(), buffer.begin() + size, '\0', ' ');
  return add_text(trimmed({buffer.data(), size}));
}

// The watcher could not look: a rank in a container may be hidden from it, or be dead before it starts.
tape::Text write_confinement() {
  namespace names = tape::confinement;
  std::array<char, 512> lines;
  size_t used = 0;
  const auto add = [&](const char* name, uint64_t value) {
    const int size = snprintf(&lines[used], lines.size() - used, "%s=%lu\n", name, value);
    used = std::min(used + static_cast<size_t>(std::max(size, 0)), lines.size() - 1);
  };
  struct stat status {};
  for (const auto& [name, path] : {std::pair{names::kUserNamespace, "/proc/self/ns/user"},
                                   {names::kPidNamespace, "/proc/self/ns/pid"},
                                   {names::kIpcNamespace, "/proc/self/ns/ipc"},
                                   {names::kNetworkNamespace, "/proc/self/ns/net"}})
    if (stat(path, &status) == 0) add(name, status.st_ino);
  if (stat("/dev/shm", &status) == 0) add(names::kSharedMemory, status.st_dev);
  add(names::kUser, geteuid());
  add(names::kSeccompMode, static_cast<uint64_t>(std::max(prctl(PR_GET_SECCOMP), 0)));
  add(names::kDumpable, prctl(PR_GET_DUMPABLE) == 1 ? 1 : 0);
  add(names::kAddressSpaceLimit, soft_limit(RLIMIT_AS));
  add(names::kFileSizeLimit, soft_limit(RLIMIT_FSIZE));
  add(names::kProcessLimit, soft_limit(RLIMIT_NPROC));
  return add_text({lines.data(), used});
}

}  // namespace

void write_identity() {
  std::array<char, 32> source;
  recorder.counts_cycles =
      trimmed(read_into("/sys/devices/system/clocksource/clocksource0/current_clocksource", source)) ==
      tape::processor::kCycleClockSource;
  tape::Process& process = *recorder.tape.process;
  process.counts_cycles = recorder.counts_cycles;
  process.marks_estimates = process.tracks_use = 1;
  process.is_strict = is_strict();
  process.start = process.latest = tape::read_anchor(recorder.counts_cycles);
  process.pid = recorder.pid;
  process.mpi_rank = process.mpi_size = -1;
  process.stack_limit = soft_limit(RLIMIT_STACK);
  process.descriptor_limit = soft_limit(RLIMIT_NOFILE);
  process.locked_limit = soft_limit(RLIMIT_MEMLOCK);
  process.command = write_command();
  process.environment = write_environment();
  process.confinement = write_confinement();
  const tape::LauncherRank given = own_launcher_rank();
  process.launcher = given.launcher;
  process.launcher_rank = given.rank;
  process.launcher_size = given.size;
  process.process_group = getpgrp();
  sched_getaffinity(0, sizeof process.processors, reinterpret_cast<cpu_set_t*>(process.processors.data()));
  process.job_key = given.job_key;
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  process.host = add_text(host.data());
}

uint64_t ranks_on_host() {
  return static_cast<uint64_t>(std::max({1, tape::leading_number(getenv("OMPI_COMM_WORLD_LOCAL_SIZE")),
                                         tape::leading_number(getenv("MPI_LOCALNRANKS"))}));
}

}  // namespace ranktape::probe
