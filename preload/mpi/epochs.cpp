#include "preload/mpi/epochs.h"

#include "preload/mpi/misuse.h"

namespace ranktape::preload {
namespace {

using tape::Call;
using tape::Misuse;
using tape::Role;

// Threads may lock and unlock one target in turn, faster than the table follows.
bool are_locks_listed(const tape::Comm& window) {
  return window.epochs.has_unlisted_locks == 0 && !probe::recorder.threaded &&
         probe::recorder.tape.process->lost[static_cast<size_t>(tape::Loss::locks)] == 0;
}

bool may_be_locked(const tape::Comm& window, int32_t target) {
  return window.epochs.locks != 0 && (target == tape::kAnyPeer || !are_locks_listed(window) ||
                                      probe::find_lock(window.id, target) != nullptr ||
                                      probe::find_lock(window.id, tape::kAnyPeer) != nullptr);
}

bool may_be_member(const tape::Group& group, int32_t rank) {
  return rank < 0 || (group.size != 0 && group.range_count == 0) ||
         std::ranges::any_of(
             probe::recorder.tape.ranges.subspan(group.first_range, group.range_count),
             [&](const tape::Range& range) {
               const int32_t step = range.stride != 0 ? (rank - range.first) / range.stride : 0;
               return step >= 0 && step < range.count && range.first + step * range.stride == rank;
             });
}

bool is_followed(const tape::Comm& window) { return (window.flags & tape::Comm::kUnsure) == 0; }

void expect_no_lock(const tape::Comm& window) {
  if (window.epochs.locks != 0)
    note_misuse(Misuse::epoch_still_open, window.id, {window.epochs.lock_site, Call::MPI_Win_lock});
}

void expect_no_start(const tape::Comm& window) {
  if (window.epochs.start_site != 0)
    note_misuse(Misuse::epoch_still_open, window.id, {window.epochs.start_site, Call::MPI_Win_start});
}

void expect_no_post(const tape::Comm& window) {
  if (window.epochs.post_site != 0)
    note_misuse(Misuse::epoch_still_open, window.id, {window.epochs.post_site, Call::MPI_Win_post});
}

void expect_no_unfenced(tape::Comm& window) {
  if (const uint64_t site = std::exchange(window.epochs.unfenced_site, 0); site != 0)
    note_misuse(Misuse::accesses_unfenced, window.id, {site, window.epochs.unfenced_call});
}

void expect_no_epoch(tape::Comm& window, bool may_be_fenced) {
  expect_no_lock(window);
  expect_no_start(window);
  expect_no_post(window);
  if (!may_be_fenced) expect_no_unfenced(window);
}

}  // namespace

bool check_access(tape::Comm& window, const tape::Operation& access) {
  tape::Epochs& epochs = window.epochs;
  if (access.peer == tape::kNoPeer || !is_followed(window) || may_be_locked(window, access.peer)) return true;
  if (epochs.start_site != 0 && may_be_member(window.access, access.peer)) return true;
  if (epochs.is_fenced == 0 || epochs.locks != 0 || epochs.start_site != 0)
    return note_misuse(Misuse::access_outside_epoch, window.id, {}, static_cast<uint64_t>(access.peer)),
           false;
  if (epochs.unfenced_site == 0) {
    epochs.unfenced_site = access.site;
    epochs.unfenced_call = access.call;
  }
  return true;
}

void check_epochs(MpiCall call) {
  tape::Comm& window = *call.comm;
  const int32_t target = call.operation.peer;
  if (call.is_altered) distrust(&window);
  if (!is_followed(window) || (call.has('p') && target == tape::kNoPeer)) return;
  if (call.operation.call == Call::MPI_Win_free) return expect_no_epoch(window, false);
  if (call.operation.call == Call::MPI_Win_fence)
    return expect_no_epoch(window, (call.integer('a') & abi.mode_noprecede) == 0);
  switch (call.role) {
    case Role::rma: check_access(window, call.operation); break;
    case Role::lock:
      if (are_locks_listed(window) && may_be_locked(window, target)) expect_no_lock(window);
      expect_no_start(window);
      expect_no_unfenced(window);
      break;
    case Role::unlock:
    case Role::flush:
    case Role::flush_local:
      if (!may_be_locked(window, target))
        note_misuse(Misuse::no_lock, window.id, {}, static_cast<uint64_t>(target));
      break;
    case Role::access:
      expect_no_lock(window);
      expect_no_start(window);
      expect_no_unfenced(window);
      break;
    case Role::post: expect_no_post(window); break;
    case Role::complete:
    case Role::expose_wait:
      if ((call.role == Role::complete ? window.epochs.start_site : window.epochs.post_site) == 0)
        note_misuse(Misuse::no_epoch, window.id);
      break;
    default: break;
  }
}

void change_epochs(MpiCall call) {
  tape::Epochs& epochs = call.comm->epochs;
  const uint64_t site = call.operation.site;
  if (call.has('p') && call.operation.peer == tape::kNoPeer) return;
  if (call.operation.call == Call::MPI_Win_fence) {
    epochs.is_fenced = (call.integer('a') & abi.mode_nosucceed) == 0;
    epochs.unfenced_site = 0;
    epochs.changed = call.returned();
  }
  switch (call.role) {
    case Role::lock:
      if ((call.integer('a') & abi.mode_nocheck) != 0) epochs.has_unlisted_locks = 1;
      epochs.lock_site = site;
      __atomic_add_fetch(&epochs.locks, 1, __ATOMIC_RELAXED);
      epochs.changed = call.returned();
      break;
    case Role::unlock:
      if (tape::load(epochs.locks) != 0) __atomic_sub_fetch(&epochs.locks, 1, __ATOMIC_RELAXED);
      epochs.changed = call.returned();
      break;
    case Role::access: epochs.start_site = site; break;
    case Role::complete: epochs.start_site = 0; break;
    case Role::post: epochs.post_site = site; break;
    case Role::expose_wait:
    case Role::expose_test: epochs.post_site = 0; break;
    default: break;
  }
}

void check_last_epochs() {
  // The entries that have been used come first.
  for (tape::Comm& comm : probe::recorder.tape.comms) {
    if (comm.id == 0) return;
    if (comm.kind == tape::CommKind::window && comm.freed == 0 && is_followed(comm))
      expect_no_epoch(comm, false);
  }
}

}  // namespace ranktape::preload
