#include "watch/attach.h"

#include <fmt/format.h>

#include <sys/stat.h>
#include <set>
#include <sstream>
#include <thread>

#include "base/error.h"
#include "host/procfs.h"
#include "job/load/unrecorded.h"
#include "stacks/binaries.h"
#include "stacks/python.h"
#include "tape/format/variables.h"
#include "tape/terms/programs.h"
#include "watch/sampler.h"

namespace ranktape::watch {
namespace {

constexpr size_t kMostAttachedThreads = 64;

std::string proc_file(int32_t pid, std::string_view name) {
  return tape::read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// The tasks of srun are not its children. They are told the port at which it listens.
std::set<std::string> ports_of(int32_t pid) {
  std::set<std::string> sockets;
  for (const std::filesystem::path& link : tape::list_directory(fmt::format("/proc/{}/fd", pid)))
    sockets.insert(host::descriptor_target(pid, std::strtoull(link.filename().c_str(), nullptr, 10)));
  std::set<std::string> assignments;
  for (const std::string& line : split(proc_file(pid, "net/tcp") + proc_file(pid, "net/tcp6"), '\n')) {
    std::istringstream stream(line);
    const std::vector<std::string> fields{std::istream_iterator<std::string>(stream), {}};
    if (fields.size() > 9 && sockets.contains(fmt::format("socket:[{}]", fields[9])))
      assignments.insert(fmt::format("SLURM_SRUN_COMM_PORT={}",
                                     std::strtoul(&fields[1][fields[1].rfind(':') + 1], nullptr, 16)));
  }
  return assignments;
}

std::string refusal_text(int32_t pid) {
  const std::string status = proc_file(pid, "status");
  const size_t at = status.find("TracerPid:");
  if (const long tracer = at != std::string::npos ? std::strtol(&status[at + 10], nullptr, 10) : 0;
      tracer != 0)
    return fmt::format("process {} is already traced by process {}. Detach that debugger first", pid, tracer);
  if (struct stat owner{}; stat(fmt::format("/proc/{}/environ", pid).c_str(), &owner) == 0 &&
                           owner.st_uid != geteuid() && geteuid() != 0)
    return fmt::format("ptrace is refused, because process {} is not yours. Attach as its user, or as root",
                       pid);
  const std::string scope(trimmed(tape::read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0")));
  return fmt::format(
      "ptrace is refused for process {}, {}. Or start the job under `ranktape run`, which needs no ptrace",
      pid,
      scope != "0"
          ? fmt::format("because kernel.yama.ptrace_scope is {}. Attach as root, or have that set to 0",
                        scope)
          : "most likely by a seccomp filter or a security module. In a container, add --cap-add SYS_PTRACE");
}

class Tracer {
 public:
  explicit Tracer(Sighted& sighted)
      : sighted_(sighted),
        pid_(sighted.lone.process.view.pid),
        unwinder_(sighted.lone.process.view.binaries, {pid_}) {}

  void sample() {
    std::vector<int32_t> tids = host::threads_of(pid_);
    std::sort(tids.begin(), tids.end(),
              [&](int32_t a, int32_t b) { return std::pair(a != pid_, a) < std::pair(b != pid_, b); });
    tids.resize(std::min(tids.size(), kMostAttachedThreads));
    std::vector<tape::RawStack> stacks;
    for (const int32_t tid : tids) {
      const stacks::SystemCall call =
          stacks::parse_system_call(proc_file(pid_, fmt::format("task/{}/syscall", tid)));
      if (const std::optional<stacks::Sample> taken =
              sample_from_outside(pid_, tid, call, unwinder_.python()))
        stacks.push_back(unwinder_.unwind(*taken));
    }
    const std::optional<host::TaskStatus> status = host::process_status(pid_);
    tape::ProcessView& view = sighted_.lone.process.view;
    if (!status || status->is_exiting) return;
    view.stopped_ns = status->state == 'T' ? 1 : 0;
    const bool has_main = !stacks.empty() && stacks[0].tid == pid_;
    view.stack_trouble = has_main || !sighted_.earlier.empty() ? "" : refusal_text(pid_);
    if (!has_main) return;
    sighted_.earlier.push_back(stacks[0]);
    view.stacks = std::move(stacks);
    view.python_trouble = unwinder_.python().trouble();
  }

 private:
  Sighted& sighted_;
  int32_t pid_;
  stacks::Unwinder unwinder_;
};

}  // namespace

std::vector<Sighted> find_ranks(int32_t pid) {
  const std::optional<host::TaskStatus> given = host::process_status(pid);
  if (!given)
    throw UserError(fmt::format(
        "there is no process {} on this host. Give the pid of mpirun or srun, or of one of the ranks", pid));
  if (!tape::read_file(fmt::format("/proc/{}/environ", pid))) throw UserError(refusal_text(pid));
  std::map<int32_t, int32_t> parents;
  for (const int32_t one : host::all_processes())
    parents[one] = host::process_status(one).value_or(host::TaskStatus{}).parent;
  const auto is_below = [&](int32_t one, int32_t ancestor) {
    for (size_t depth = 0; one != ancestor && parents.contains(one) && depth < parents.size(); depth++)
      one = parents[one];
    return one == ancestor;
  };
  const uint64_t now = tape::clock_ns(CLOCK_REALTIME);
  const tape::Process own =
      job::unrecorded_process(pid, "", split(proc_file(pid, "environ"), '\0'), now).process.tape.process;
  const bool is_rank = own.launcher_rank >= 0 && own.launcher != tape::Launcher::slurm;
  const int32_t root = is_rank ? given->parent : pid;
  const std::set<std::string> ports = given->name == "srun" ? ports_of(pid) : std::set<std::string>();

  // A wrapper script and a rank's own children have its variables too. The rank is the first that has the
  // library, or else the first that is no wrapper.
  std::map<std::pair<uint64_t, int32_t>, std::pair<int, Sighted>> by_rank;
  for (const auto& [one, parent] : parents) {
    const std::vector<std::string> environment = split(proc_file(one, "environ"), '\0');
    job::LoneProcess lone = job::unrecorded_process(one, "", environment, now);
    const tape::Process process = lone.process.tape.process;
    const bool belongs = is_below(one, root) || (own.job_key != 0 && own.job_key == process.job_key) ||
                         std::any_of(environment.begin(), environment.end(),
                                     [&](const std::string& entry) { return ports.contains(entry); });
    if (process.launcher_rank < 0 || !belongs || one == getpid()) continue;
    lone.host.name = host::host_name();
    const std::vector<stacks::Mapping> maps = stacks::parse_maps(proc_file(one, "maps"));
    lone.process.view.binaries = stacks::mapped_binaries(one, maps);
    const bool communicates = std::any_of(maps.begin(), maps.end(), [](const stacks::Mapping& mapping) {
      return tape::is_runtime_library(mapping.path) && mapping.path.find("libranktape") == std::string::npos;
    });
    const std::string program = lone.process.view.binaries.empty() ? "" : lone.process.view.binaries[0].path;
    const int merit = communicates ? 2 : tape::is_wrapper(program) ? 0 : 1;
    const auto [entry, is_new] = by_rank.try_emplace({process.job_key, process.launcher_rank});
    auto& [best, holder] = entry->second;
    if (is_new || merit > best || (merit == best && is_below(holder.lone.process.view.pid, one)))
      entry->second = {merit, {std::move(lone), {}}};
  }
  // A launcher may itself have been started as a rank, as torchrun by srun.
  std::set<int32_t> starters;
  for (const auto& [key, entry] : by_rank) starters.insert(parents[entry.second.lone.process.view.pid]);
  std::erase_if(by_rank, [&](const auto& one) {
    return one.second.first < 2 && starters.contains(one.second.second.lone.process.view.pid);
  });
  if (by_rank.empty())
    throw UserError(
        fmt::format("process {} ({}) has no ranks on this host. Give the pid of mpirun or srun, or on "
                    "another host that of one of the ranks",
                    pid, given->name));
  std::vector<Sighted> ranks;
  ranks.reserve(by_rank.size());
  for (auto& [key, entry] : by_rank) ranks.push_back(std::move(entry.second));
  return ranks;
}

void sample_ranks(std::span<Sighted> ranks, size_t samples, uint64_t interval_ns) {
  std::deque<Tracer> tracers;
  for (Sighted& rank : ranks) tracers.emplace_back(rank);
  for (size_t round = 0; round < samples; round++) {
    if (round != 0) std::this_thread::sleep_for(std::chrono::nanoseconds(interval_ns));
    for (Tracer& tracer : tracers) tracer.sample();
    if (std::all_of(ranks.begin(), ranks.end(),
                    [](const Sighted& one) { return !one.lone.process.view.stack_trouble.empty(); }))
      throw UserError(ranks[0].lone.process.view.stack_trouble);
  }
}

}  // namespace ranktape::watch
