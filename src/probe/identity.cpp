#include "probe/identity.h"

#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "probe/recorder.h"
#include "probe/system.h"
#include "tape/settings.h"

namespace ranktape::probe {
namespace {

struct LauncherVariables {
  tape::Launcher launcher;
  const char* rank;
  const char* size;
};

// An MPI's own launcher may run under Slurm, whose variables then describe the daemons.
constexpr std::array<LauncherVariables, 4> kLaunchers = {{
    {tape::Launcher::open_mpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {tape::Launcher::hydra, "PMI_RANK", "PMI_SIZE"},
    {tape::Launcher::slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {tape::Launcher::other, "PMIX_RANK", "PMIX_SIZE"},
}};

int32_t number_in(const char* variable) {
  const char* text = getenv(variable);
  if (text == nullptr) return -1;
  char* end = nullptr;
  const long number = strtol(text, &end, 10);
  return end != text && number >= 0 && number <= INT32_MAX ? static_cast<int32_t>(number) : -1;
}

uint64_t hash_variables(std::initializer_list<const char*> names) {
  uint64_t hash = 0;
  for (const char* name : names)
    if (const char* value = getenv(name); value != nullptr) hash = tape::hash_text(value, tape::mix(hash, 0));
  return hash;
}

// Hydra gives its ranks no job id. Its proxy, at the other end of PMI_FD, has one on its command line.
uint64_t hydra_job_key() {
  ucred proxy{};
  socklen_t size = sizeof proxy;
  if (getsockopt(number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &proxy, &size) != 0) return 0;
  std::array<char, 64> path;
  format_into(path, "/proc/%d/cmdline", proxy.pid);
  std::array<char, 2048> buffer;
  const std::string_view words = read_into(path.data(), buffer);
  uint64_t key = 0;
  for (const std::string_view option : {"--control-port", "--pgid"})
    if (const size_t at = words.find(option);
        at != std::string_view::npos && at + option.size() < words.size())
      key = tape::hash_text(&words[at + option.size() + 1], key);
  return key;
}

void write_launcher(tape::Process& process) {
  process.launcher_rank = process.launcher_size = -1;
  for (const LauncherVariables& variables : kLaunchers) {
    // A batch script has SLURM_PROCID too, but is no task of a step.
    if (number_in(variables.rank) < 0 ||
        (variables.launcher == tape::Launcher::slurm && number_in(variables.size) < 0))
      continue;
    process.launcher = variables.launcher;
    process.launcher_rank = number_in(variables.rank);
    process.launcher_size = number_in(variables.size);
    if (variables.launcher == tape::Launcher::hydra) process.job_key = hydra_job_key();
    if (process.job_key == 0) process.job_key = hash_variables({"PMIX_NAMESPACE"});
    if (process.job_key == 0) process.job_key = hash_variables({"SLURM_JOB_ID", "SLURM_STEP_ID"});
    return;
  }
}

// Only settings of the communication libraries are kept, and none that might be a credential.
bool is_allow_listed(std::string_view assignment) {
  const std::string_view name = assignment.substr(0, assignment.find('='));
  const auto contains = [&](std::string_view word) {
    return std::search(name.begin(), name.end(), word.begin(), word.end(),
                       [](char a, char b) { return tape::lower(a) == b; }) != name.end();
  };
  for (const std::string_view word :
       {"key", "token", "secret", "pass", "cred", "auth", "_uri", "precondition"})
    if (contains(word)) return false;
  for (const std::string_view prefix :
       {"UCX_", "OMPI_MCA_", "MPIR_CVAR_", "MPICH_", "SHMEM_", "FI_", "I_MPI_"})
    if (name.starts_with(prefix)) return true;
  return name == "LD_PRELOAD" || name == "LD_LIBRARY_PATH" || name == "OMP_NUM_THREADS" ||
         name == "MPIEXEC_TIMEOUT";
}

tape::Text write_environment() {
  std::array<char, 6144> lines;
  size_t used = 0;
  for (char** entry = environ; *entry != nullptr; entry++) {
    const std::string_view assignment = *entry;
    if (!is_allow_listed(assignment) || assignment.find('\n') != std::string_view::npos ||
        used + assignment.size() >= lines.size())
      continue;
    used += assignment.copy(&lines[used], assignment.size());
    lines[used++] = '\n';
  }
  return add_text({lines.data(), used});
}

tape::Text write_command() {
  std::array<char, 1024> buffer;
  const size_t size = read_into("/proc/self/cmdline", buffer).size();
  std::replace(buffer.begin(), buffer.begin() + size, '\0', ' ');
  return add_text(tape::trimmed({buffer.data(), size}));
}

}  // namespace

void write_identity() {
  std::array<char, 32> source;
  recorder.counts_cycles =
      tape::trimmed(read_into("/sys/devices/system/clocksource/clocksource0/current_clocksource", source)) ==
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
  write_launcher(process);
}

uint64_t ranks_on_host() {
  return static_cast<uint64_t>(
      std::max({1, number_in("OMPI_COMM_WORLD_LOCAL_SIZE"), number_in("MPI_LOCALNRANKS")}));
}

}  // namespace ranktape::probe
