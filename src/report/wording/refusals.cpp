// The words for a configuration or a resource-limit that shows in a failed system call of MPI or UCX.
#include <cstring>

#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using Kind = diagnose::Barrier::Kind;

constexpr const char* kWithoutCrossMemory =
    "OMPI_MCA_btl_vader_single_copy_mechanism=none (Open MPI 4), OMPI_MCA_smsc=^cma (Open MPI 5) or "
    "UCX_TLS=^cma";

std::string neighbours_text(const job::Rank& rank, const diagnose::Barrier& barrier) {
  const auto [low, high] = std::minmax(rank.rank, barrier.other->rank);
  return fmt::format("Ranks {} and {} share a host, but", low, high);
}

std::pair<std::string, std::string> container_words(const job::Rank& rank, const diagnose::Barrier& barrier,
                                                    std::string_view avoidance) {
  const char* how = barrier.kind == Kind::user_namespace  ? "are in different user namespaces"
                    : barrier.kind == Kind::pid_namespace ? "are in different PID namespaces"
                    : barrier.kind == Kind::ipc_namespace ? "are in different IPC namespaces"
                                                          : "are given different file systems at /dev/shm";
  return {fmt::format("{} {}, as ranks in separate containers are.", neighbours_text(rank, barrier), how),
          fmt::format("Start all ranks of a host in one container, or {}.", avoidance)};
}

// What stands in the way, and what to do.
std::pair<std::string, std::string> barrier_words(const Writer& out, const diagnose::SystemFailure& failure,
                                                  const diagnose::Barrier& barrier) {
  const job::Rank& rank = *failure.rank;
  const std::string avoidance = failure.function.starts_with("process_vm_")
                                    ? fmt::format("do without cross-memory attach: {}", kWithoutCrossMemory)
                                : failure.subject.starts_with("/proc/")
                                    ? "set UCX_POSIX_USE_PROC_LINK=n and UCX_TLS=^cma"
                                : failure.function == "shmat" ? "set UCX_TLS=^sysv"
                                                              : "do without shared memory, which is slower";
  switch (barrier.kind) {
    case Kind::user_namespace:
    case Kind::pid_namespace:
    case Kind::ipc_namespace:
    case Kind::shared_memory: return container_words(rank, barrier, avoidance);
    case Kind::user:
      return {neighbours_text(rank, barrier) + " run as different users.",
              fmt::format("Run all ranks as one user, or {}.", avoidance)};
    case Kind::undumpable:
      return {
          fmt::format("Rank {} is not dumpable, so the ptrace rules keep other processes from its memory.",
                      barrier.other->rank),
          fmt::format("Make the program readable, and remove its set-id bits and capabilities, or {}.",
                      avoidance)};
    case Kind::ptrace_scope:
      return {
          fmt::format("On {}, kernel.yama.ptrace_scope is {}, which keeps ranks from each other's memory.",
                      rank.host->name, out.job.hosts.at(rank.host->name).ptrace_scope),
          fmt::format("Have it set to 0, or {}.", avoidance)};
    case Kind::seccomp: break;
  }
  return {"The rank runs under a seccomp filter, such as that of a container without CAP_SYS_PTRACE.",
          fmt::format("Allow that call, or {}.", avoidance)};
}

std::string advice_for(const diagnose::SystemFailure& failure) {
  switch (failure.call->error) {
    case ENOLCK: return "That file system has no locks. Use another, or have it mounted with locks.";
    case EADDRINUSE: return "Widen the range of ports that MPI may use, or find what holds them.";
    case EADDRNOTAVAIL:
    case EAFNOSUPPORT:
      return "Confine MPI to an interface whose address works on this host. `ranktape bisect` looks for one.";
    case ENAMETOOLONG: return "Use a shorter path, also in TMPDIR.";
    default:
      return failure.subject.empty() || failure.call->port != 0
                 ? "Find what forbids that call on this host or in this container. `ranktape bisect` looks "
                   "for a setting that does without it."
                 : "Check that path, its permissions and its file system on that host, or choose another, as "
                   "with TMPDIR.";
  }
}

void say_failure(Writer& out, const diagnose::SystemFailure& failure, const diagnose::Ranks& ranks) {
  const job::Rank& rank = *failure.rank;
  out.say("On {}, the library's {} failed{}: {}.", ranks_with_hosts_text(out.world, ranks),
          system_call_text(failure), out.during(rank, *failure.incident), std::strerror(failure.call->error));
  if (const tape::Binary* caller = out.job.details(rank).binary_at(failure.incident->caller))
    out.add_evidence("{} made that call at {} on rank {}", file_name(caller->path),
                     out.moment(failure.incident->first), rank.rank);
  out.add_site(rank, failure.incident->site);
}

}  // namespace

std::string system_call_text(const diagnose::SystemFailure& failure) {
  const job::FailedSystemCall& call = *failure.call;
  if (call.process != 0) return fmt::format("{} from process {}", failure.function, call.process);
  if (call.port != 0) return fmt::format("{} with {} port {}", failure.function, failure.subject, call.port);
  if (!failure.subject.empty()) return fmt::format("{} of {}", failure.function, failure.subject);
  return fmt::format("{}{}", failure.function, call.bytes != 0 ? " of " + size_text(call.bytes) : "");
}

std::string ranks_with_hosts_text(const diagnose::AnalyzedWorld& world, const diagnose::Ranks& ranks) {
  constexpr size_t kMostHosts = 3;
  std::set<std::string_view> hosts;
  for (const int32_t rank : ranks) hosts.insert(world.find(rank)->host->name);
  if (world.job.hosts.size() < 2 || hosts.size() > kMostHosts) return ranks_text(ranks);
  return fmt::format("{} (on {})", ranks_text(ranks), fmt::join(hosts, ", "));
}

void word(Writer& out, const diagnose::Configuration::Refusal& refusal) {
  say_failure(out, refusal.failure, refusal.ranks);
  if (refusal.barrier) {
    const auto [reason, advice] = barrier_words(out, refusal.failure, *refusal.barrier);
    out.say(" {}", reason);
    return out.advise("{}", advice);
  }
  if (!refusal.is_path_unshared) return out.advise("{}", advice_for(refusal.failure));
  out.say(" It did not fail on {}, so that directory is probably not shared between the hosts.",
          out.world.ranks[0].host->name);
  out.advise(
      "Put the file on a file system that all hosts share, or open it on each host with a communicator of "
      "that host alone.");
}

void word_wall(Writer& out, const job::Rank& rank, const diagnose::Barrier& wall) {
  const auto [reason, advice] =
      container_words(rank, wall, "use TCP in place of shared memory, which is slower");
  out.say(" {}", reason);
  out.advise("{}", advice);
}

void word_shortage(Writer& out, const diagnose::SystemFailure& failure) {
  say_failure(out, failure, {failure.rank->rank});
  const int32_t error = failure.call->error;
  out.advise("{}", error == ENOSPC || error == EDQUOT ? "Make room on that file system, or use another."
                   : error == EFBIG
                       ? "Raise `ulimit -f` on every host, or use a file system that takes larger files."
                       : "Give the job more memory, or run fewer ranks on each host.");
}

}  // namespace ranktape::report
