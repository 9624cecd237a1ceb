#include "diagnose/joins/system_calls.h"

#include <cerrno>

#include "tape/terms/confinement.h"

namespace ranktape::diagnose {
namespace {

namespace confinement = tape::confinement;

std::string_view confinement_of(const JoinedWorld& world, const job::Rank& rank, const char* name) {
  const auto& all = world.details(rank).confinement;
  const auto found = all.find(name);
  return found != all.end() ? std::string_view(found->second) : std::string_view();
}

// A rank of the same host for which `is_chosen` holds, or null.
template <typename Choice>
const job::Rank* neighbour(const JoinedWorld& world, const job::Rank& rank, Choice is_chosen) {
  size_t allowance = world.detail_allowance();
  for (const job::Rank& other : world.ranks) {
    if (&other == &rank || !other.shares_host_with(rank)) continue;
    if (is_chosen(other)) return &other;
    if (--allowance == 0) break;
  }
  return nullptr;
}

// Those that can give this error, the likeliest first.
std::vector<Barrier::Kind> possible_barriers(const SystemFailure& failure) {
  using Kind = Barrier::Kind;
  const int32_t error = failure.call->error;
  const bool is_denied = error == EACCES || error == EPERM;
  if (failure.function.starts_with("process_vm_")) {
    if (is_denied)
      return {Kind::user_namespace, Kind::user,         Kind::undumpable,
              Kind::pid_namespace,  Kind::ptrace_scope, Kind::seccomp};
    return {error == ENOSYS ? Kind::seccomp : Kind::pid_namespace};
  }
  if (failure.subject.starts_with("/proc/") && failure.subject.find("/fd/") != std::string_view::npos) {
    if (is_denied) return {Kind::user_namespace, Kind::user, Kind::undumpable};
    return {Kind::pid_namespace};
  }
  if (failure.function == "shmat") return {is_denied ? Kind::user : Kind::ipc_namespace};
  if (failure.function == "shm_open" || failure.subject.starts_with("/dev/shm/"))
    return {is_denied ? Kind::user : Kind::shared_memory};
  return {};
}

std::optional<Barrier> barrier_of_kind(const JoinedWorld& world, const job::Rank& rank, Barrier::Kind kind) {
  using Kind = Barrier::Kind;
  const auto against = [&](const job::Rank* other) {
    return other != nullptr ? std::optional(Barrier{kind, other}) : std::nullopt;
  };
  const auto differing_in = [&](const char* name) {
    const std::string_view own = confinement_of(world, rank, name);
    return against(neighbour(world, rank, [&](const job::Rank& other) {
      const std::string_view theirs = confinement_of(world, other, name);
      return !own.empty() && !theirs.empty() && theirs != own;
    }));
  };
  const auto host = world.job.hosts.find(rank.host->name);
  switch (kind) {
    case Kind::user_namespace: return differing_in(confinement::kUserNamespace);
    case Kind::user: return differing_in(confinement::kUser);
    case Kind::pid_namespace: return differing_in(confinement::kPidNamespace);
    case Kind::ipc_namespace: return differing_in(confinement::kIpcNamespace);
    case Kind::shared_memory: return differing_in(confinement::kSharedMemory);
    case Kind::undumpable:
      return against(neighbour(world, rank, [&](const job::Rank& other) {
        return confinement_of(world, other, confinement::kDumpable) == "0";
      }));
    case Kind::ptrace_scope:
      if (host != world.job.hosts.end() && host->second.ptrace_scope != 0) return Barrier{kind};
      break;
    case Kind::seccomp:
      if (confinement_of(world, rank, confinement::kSeccompMode) == "2") return Barrier{kind};
      break;
  }
  return std::nullopt;
}

}  // namespace

SystemFailure::SystemFailure(const job::Job& job, const job::Rank& of, const job::Incident& failed)
    : rank(&of), incident(&failed), call(failed.as<job::FailedSystemCall>()) {
  const std::string_view text = job.text(of, call->text);
  function = text.substr(0, text.find(' '));
  subject = text.substr(std::min(text.size(), function.size() + 1));
}

bool SystemFailure::is_routine() const {
  // Open MPI takes the first free port of a range.
  constexpr uint64_t kMostRanksOfHost = 1024;
  if (call->error == EADDRINUSE) return incident->count < kMostRanksOfHost;
  const tape::Role role = tape::role(incident->call);
  if (call->error == ECONNRESET || call->error == EPIPE) return role == tape::Role::finalize;
  const bool is_shared_memory =
      function == "shm_open" || subject.starts_with("/dev/shm/") || subject.starts_with("/proc/");
  return call->error == ENOENT && role == tape::Role::init && !is_shared_memory;
}

std::optional<Barrier> barrier_behind(const JoinedWorld& world, const SystemFailure& failure) {
  for (const Barrier::Kind kind : possible_barriers(failure))
    if (const std::optional<Barrier> found = barrier_of_kind(world, *failure.rank, kind)) return found;
  return std::nullopt;
}

std::optional<Barrier> container_wall_of(const JoinedWorld& world, const job::Rank& rank) {
  using Kind = Barrier::Kind;
  for (const Kind kind : {Kind::pid_namespace, Kind::ipc_namespace, Kind::shared_memory})
    if (const std::optional<Barrier> found = barrier_of_kind(world, rank, kind)) return found;
  return std::nullopt;
}

Ranks ranks_failing_like(const JoinedWorld& world, const SystemFailure& failure) {
  Ranks ranks;
  // The function's name would cost a read of each rank. Its code is at one place in a page on all of them.
  const auto is_alike = [&](const job::Incident& one) {
    const auto* call = one.as<job::FailedSystemCall>();
    return call != nullptr && call->error == failure.call->error && one.call == failure.incident->call &&
           one.caller % tape::kPage == failure.incident->caller % tape::kPage;
  };
  for (const job::Rank& rank : world.ranks)
    if (std::ranges::any_of(rank.incidents, is_alike)) ranks.push_back(rank.rank);
  return ranks;
}

}  // namespace ranktape::diagnose
