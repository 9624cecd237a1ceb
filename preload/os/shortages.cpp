// What has run out, when a call of MPI or UCX fails for that reason.
#include <sys/mman.h>
#include <sys/shm.h>

#include "base/page_size.h"
#include "preload/hook/imports.h"
#include "probe/core/events.h"
#include "probe/core/system.h"
#include "probe/tables/incidents.h"

namespace ranktape::preload {
namespace {

using tape::Limit;

struct Shortage {
  Limit limit;
  uint64_t amount;
};

Shortage locked_memory() {
  const uint64_t limit = probe::soft_limit(RLIMIT_MEMLOCK);
  return {limit != RLIM_INFINITY ? Limit::locked_memory : Limit::none, limit};
}

Shortage mapping_shortage() {
  constexpr uint64_t kSlack = 8;  // one mapping may split others
  const uint64_t most = probe::number_in_file(probe::kMappingLimitFile);
  if (most != 0 && probe::count_lines("/proc/self/maps") + kSlack >= most) return {Limit::mappings, most};
  const uint64_t limit = probe::soft_limit(RLIMIT_AS);
  return {limit != RLIM_INFINITY ? Limit::address_space : Limit::none, limit};
}

Shortage system_v_shortage(int error, uint64_t bytes) {
  shminfo limits{};
  shm_info use{};
  shmctl(0, IPC_INFO, reinterpret_cast<shmid_ds*>(&limits));
  shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&use));
  if (error == EINVAL && bytes > limits.shmmax) return {Limit::sysv_size, limits.shmmax};
  if (error != ENOSPC) return {};
  if (static_cast<uint64_t>(use.used_ids) >= limits.shmmni) return {Limit::sysv_count, limits.shmmni};
  return {Limit::sysv_total, limits.shmall * page_bytes()};
}

Shortage shortage_of(std::string_view function, int error, uint64_t bytes) {
  if (function == "shmget") return system_v_shortage(error, bytes);
  if (error == EMFILE) return {Limit::descriptors, probe::soft_limit(RLIMIT_NOFILE)};
  if (error == ENFILE) return {Limit::host_descriptors, probe::number_in_file("/proc/sys/fs/file-max")};
  if (error == ENOSPC) return {Limit::space, 0};
  if (function == "mmap" || function == "shmat") {
    if (error == EAGAIN) return locked_memory();
    return error == ENOMEM ? mapping_shortage() : Shortage{};
  }
  const bool pins = function == "mlock" || function.starts_with("ibv_");
  return pins && (error == ENOMEM || error == EPERM) ? locked_memory() : Shortage{};
}

}  // namespace

bool note_exhaustion(std::string_view function, uint64_t bytes, uint64_t caller) {
  const probe::KeepErrno keep_errno;
  const int error = errno;
  const Shortage shortage = probe::is_on() ? shortage_of(function, error, bytes) : Shortage{};
  if (shortage.limit == Limit::none) return false;
  const tape::Incident* first =
      probe::note_incident({.caller = caller,
                            .values = {static_cast<uint64_t>(error), bytes,
                                       static_cast<uint64_t>(shortage.limit), shortage.amount},
                            .kind = tape::IncidentKind::exhausted,
                            .layer = tape::Layer::os},
                           function);
  if (first != nullptr)
    probe::emit_rare({.type = tape::EventType::call_failure,
                      .layer = tape::Layer::os,
                      .values = {first->text, static_cast<uint64_t>(error)}});
  return true;
}

}  // namespace ranktape::preload
