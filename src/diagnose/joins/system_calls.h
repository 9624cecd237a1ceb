// The system calls of MPI and UCX that failed, and what in a rank's confinement can have made them fail.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

struct SystemFailure {
  // `failed` is a FailedSystemCall.
  SystemFailure(const job::Job& job, const job::Rank& of, const job::Incident& failed);

  // The libraries expect it, and go on in another way: a port that is taken, a file of settings that is
  // absent, a peer that has closed its connection.
  bool is_routine() const;
  bool is_like(const SystemFailure& other) const {
    return function == other.function && call->error == other.call->error;
  }

  const job::Rank* rank;
  const job::Incident* incident;
  const job::FailedSystemCall* call;
  std::string_view function;
  std::string_view subject;  // a path or an address, or nothing
};

// What keeps a rank from the memory of another on its host.
struct Barrier {
  enum class Kind : uint8_t {
    user_namespace,
    user,
    pid_namespace,
    ipc_namespace,
    shared_memory,  // they have different file systems at /dev/shm
    undumpable,     // the other rank is, as a program with file capabilities or set-uid would be
    ptrace_scope,
    seccomp,
  };

  Kind kind;
  const job::Rank* other;  // null where it keeps the rank from all
};

// One that gives just this error to just this call.
std::optional<Barrier> barrier_behind(const JoinedWorld& world, const SystemFailure& failure);

// What parts the rank from another on its host, as separate containers would, and can break shared memory.
std::optional<Barrier> container_wall_of(const JoinedWorld& world, const job::Rank& rank);

// The ranks on which the same function failed in the same way, under the same call.
Ranks ranks_failing_like(const JoinedWorld& world, const SystemFailure& failure);

}  // namespace ranktape::diagnose
