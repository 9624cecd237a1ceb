#include "probe/startup/identity.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "probe/core/recorder.h"
#include "probe/core/system.h"
#include "probe/startup/launcher_rank.h"
#include "tape/format/variables.h"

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

}  // namespace

void write_identity() {
  std::array<char, 32> source;
  recorder.counts_cycles =
      trimmed(read_into("/sys/devices/system/clocksource/clocksource0/current_clocksource", source)) ==
      tape::processor::kCycleClockSource;
  tape::Process& process = *recorder.tape.process;
  process.counts_cycles = recorder.counts_cycles;
  process.start = process.latest = tape::read_anchor(recorder.counts_cycles);
  process.pid = recorder.pid;
  process.mpi_rank = process.mpi_size = -1;
  process.stack_limit = soft_limit(RLIMIT_STACK);
  process.descriptor_limit = soft_limit(RLIMIT_NOFILE);
  process.locked_limit = soft_limit(RLIMIT_MEMLOCK);
  process.command = write_command();
  process.environment = write_environment();
  const tape::LauncherRank given = own_launcher_rank();
  process.launcher = given.launcher;
  process.launcher_rank = given.rank;
  process.launcher_size = given.size;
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
