// Requests: starting, waiting, testing, cancelling and freeing.
#include <utility>

#include "preload/hook/outer_call.h"
#include "preload/mpi/call.h"
#include "preload/mpi/compound_requests.h"
#include "preload/mpi/live_objects.h"
#include "preload/mpi/misuse.h"
#include "preload/mpi/open_requests.h"
#include "preload/mpi/request_array.h"
#include "probe/core/system.h"
#include "probe/core/threads.h"
#include "probe/tables/incidents.h"
#include "probe/tables/lock_free.h"

namespace ranktape::preload {
namespace {

using probe::HeldRequest;
using tape::Action;
using tape::Operation;
using tape::Role;

constexpr size_t kLeastSpareStatuses = 4096;

constinit RequestArray request_array;

// Room for `count` statuses, for a caller that ignores its own. Each thread's entry has a block, which grows
// when it is too small. Null if there is no memory.
std::byte* spare_statuses(const tape::Thread& thread, size_t count) {
  struct Block {
    std::byte* statuses;
    size_t bytes;
  };
  static constinit Block* blocks = nullptr;
  if (tape::load(blocks) == nullptr)
    probe::claim<Block*>(blocks, nullptr, probe::reserve<Block>(probe::recorder.tape.threads.size()));
  if (blocks == nullptr) return nullptr;
  Block& block = blocks[&thread - probe::recorder.tape.threads.data()];
  if (block.bytes >= count * kLargestStatus) return block.statuses;
  const probe::KeepErrno keep_errno;
  if (block.statuses != nullptr) probe::unmap_raw(block.statuses, block.bytes);
  const size_t bytes = std::bit_ceil(std::max(count, kLeastSpareStatuses)) * kLargestStatus;
  block.statuses = probe::reserve<std::byte>(bytes);
  block.bytes = block.statuses != nullptr ? bytes : 0;
  return block.statuses;
}

bool is_active(const Operation& operation) { return (operation.flags & Operation::kInactive) == 0; }

// A message between two named ranks, whose request is neither persistent nor cancelled.
bool is_plain(const Operation& operation) {
  return operation.flags == 0 && (operation.peer | operation.tag) >= 0;
}

bool needs_status(const Operation& operation) {
  if (is_plain(operation)) [[likely]]
    return false;
  return (operation.flags & Operation::kCancelled) != 0 ||
         (has_wildcard(operation) && operation.action == Action::receive);
}

[[gnu::noinline]] void check_buffer(const HeldRequest& request, uint64_t frame) {
  const Operation& posted = request.entry->operation;
  if (posted.buffer < request.origin.frame || posted.buffer >= frame ||
      posted.posted_by != static_cast<uint16_t>(probe::this_thread.tid) || !probe::is_on_own_stack(frame) ||
      !probe::is_on_own_stack(request.origin.frame) || posted.bytes == 0 || posted.bytes == tape::kNoSize ||
      posted.peer == tape::kNoPeer || posted.action == Action::buffered_send ||
      (posted.flags & (Operation::kInactive | Operation::kCancelled)) != 0)
    return;
  probe::note_incident({.caller = posted.site,
                        .values = {posted.buffer, posted.site, static_cast<uint64_t>(posted.call)},
                        .kind = tape::IncidentKind::dead_buffer,
                        .layer = tape::Layer::mpi},
                       "");
}

// A buffer on the stack was above the call that posted the request. If it is below the call that now waits,
// the function that owned it has returned.
void check_frame(const HeldRequest& request, const MpiCall& call) {
  if (request.origin.frame < call.frame && request.entry->operation.buffer >= request.origin.frame)
      [[unlikely]]
    check_buffer(request, call.frame);
}

void supply_statuses(MpiCall& call) {
  if (call.has('s') && call['s'] == abi.status_ignore) call['s'] = word(call.status);
  // The outer call may be using the spare ones.
  if (!call.has('S') || call['S'] != abi.status_ignore || probe::this_thread.nested_calls != 0) return;
  const std::byte* spare = spare_statuses(call.thread, static_cast<size_t>(call.request_count()));
  if (spare != nullptr) call['S'] = word(spare);
}

const std::byte* status_at(const MpiCall& call, int32_t index) {
  const Word statuses = call.has('s') ? call['s'] : call.has('S') ? call['S'] : abi.status_ignore;
  if (statuses == abi.status_ignore) return nullptr;
  return reinterpret_cast<const std::byte*>(
      statuses + (call.has('S') ? static_cast<size_t>(index) * abi.status_bytes : 0));
}

void note_in_use(const Operation& operation) {
  note_misuse(tape::Misuse::request_in_use, operation.comm, {operation.site, operation.call});
}

void start(HeldRequest& request, const MpiCall& call) {
  Operation& operation = request.entry->operation;
  is_active(operation) ? note_in_use(operation) : count_requests(1);
  operation.since = call.operation.since;
  operation.site = call.operation.site;
  operation.flags =
      Operation::kPersistent | (operation.flags & (Operation::kUserReduction | Operation::kTypeNoted));
  if (operation.action == Action::collective || request.origin.partitions != 0) [[unlikely]]
    return start_compound(request);
  if (operation.action < Action::receive) probe::count_send(operation, hint_for(operation));
}

// Says whether the message went through. A cancelled send has been counted, and cannot be taken back.
bool survives_cancel(const HeldRequest& request, const std::byte* status) {
  if ((request.entry->operation.flags & Operation::kCancelled) == 0) return true;
  int cancelled = 1;
  if (status != nullptr) RANKTAPE_PMPI(Test_cancelled, status, &cancelled);
  if (status == nullptr || (cancelled != 0 && request.entry->operation.action != Action::receive))
    distrust(request.origin.comm);
  return cancelled == 0;
}

// False unless it is plain.
bool complete_plain(HeldRequest& request, uint64_t time) {
  const Operation& operation = request.entry->operation;
  if (!is_plain(operation)) [[unlikely]]
    return false;
  if (operation.action == Action::receive)
    note_match(operation, operation.peer, operation.tag, request.origin.descriptor, time);
  probe::remove_request(request);
  return true;
}

// Some programs always wait for all their requests, and start only some. A few of those are enough to note.
[[gnu::noinline]] void note_idle_wait(const HeldRequest& request) {
  const Operation& operation = request.entry->operation;
  constexpr uint32_t kMostNoted = 16;
  static constinit uint32_t noted = 0;
  if (operation.peer >= 0 && operation.action != Action::collective && noted < kMostNoted &&
      noted++ < kMostNoted)
    note_misuse(tape::Misuse::idle_wait, operation.comm,
                {site_of_live_object(request.handle()), operation.call},
                static_cast<uint64_t>(operation.peer), static_cast<uint64_t>(operation.tag));
}

// Says whether the request was still active.
bool complete(const MpiCall& call, HeldRequest& request, const std::byte* status) {
  Operation& operation = request.entry->operation;
  const bool active = is_active(operation);
  const bool is_last = call.role == Role::free_request || (operation.flags & Operation::kPersistent) == 0;
  const bool is_compound =
      (operation.flags & Operation::kHalf) != 0 || operation.action == Action::collective;
  const bool may_count = !is_compound || !is_last || end_compound(request);
  if (active && may_count && survives_cancel(request, status) && operation.action == Action::receive)
    complete_receive(operation, request.origin.comm, status, request.origin.descriptor, call.returned());
  // The caller takes all its handles for open requests.
  if (!active) count_requests(1);
  if (is_last) {
    if (call.role == Role::free_request && (operation.flags & Operation::kPersistent) != 0)
      remove_live_object(request.handle());
    probe::remove_request(request);
  } else {
    if (!active && call.role == Role::wait_all) [[unlikely]]
      note_idle_wait(request);
    if (active && !has_wildcard(operation)) operation.flags |= Operation::kTypeNoted;
    operation.flags |= Operation::kInactive;
    probe::let_go(request);
  }
  return active;
}

[[gnu::noinline]] bool complete_other(const MpiCall& call, HeldRequest& request, int32_t index) {
  return complete(call, request, status_at(call, index));
}

std::span<const int32_t> completed_indices(const MpiCall& call) {
  if (!call.has('o')) return {};
  return {reinterpret_cast<const int32_t*>(call['I']), static_cast<size_t>(std::max(call.result('o'), 0))};
}

// Where the status of the request at `position` is, or -1 if it has not completed.
int32_t completion_index(const MpiCall& call, int32_t position, bool are_indices_sorted) {
  if (call.has('F') && call.result('F') == 0) return -1;
  if (call.has('i')) return call.result('i') == position ? 0 : -1;
  if (!call.has('o')) return position;
  const std::span<const int32_t> indices = completed_indices(call);
  const auto found = are_indices_sorted ? std::lower_bound(indices.begin(), indices.end(), position)
                                        : std::find(indices.begin(), indices.end(), position);
  return found != indices.end() && *found == position ? static_cast<int32_t>(found - indices.begin()) : -1;
}

bool found_any(const MpiCall& call) {
  if (call.has('o')) return call.result('o') > 0;
  return (!call.has('F') || call.result('F') != 0) && (!call.has('i') || call.result('i') != kMpiUndefined);
}

// A call that waits for all completes them all, so remembering them would gain nothing.
bool suits_array(const MpiCall& call) {
  return tape::is_one_of<Role::wait_any, Role::test_any, Role::test_all>(call.role) && call.has('n') &&
         call.request_count() >= RequestArray::kLeastCount && !probe::recorder.concurrent &&
         probe::this_thread.nested_calls == 0;
}

[[gnu::noinline, gnu::flatten]] bool before_array(MpiCall& call) {
  if (!request_array.update(call['R'], static_cast<size_t>(call.request_count()), call.thread,
                            [&](const HeldRequest& request) {
                              check_frame(request, call);
                              request_array.wants_statuses =
                                  request_array.wants_statuses || needs_status(request.entry->operation);
                            }))
    return false;
  call.thread.unknown_requests = request_array.unknown() != 0;
  call.operation.comm = 0;
  address(call.operation, tape::kNoPeer, tape::kNoTag);
  if (request_array.wants_statuses) supply_statuses(call);
  return true;
}

// `position_of` gives the position in the array of the request whose status is at an index.
template <typename PositionOf>
[[gnu::flatten, gnu::noinline]] bool complete_in_array(const MpiCall& call, int32_t count,
                                                       PositionOf position_of) {
  constexpr int32_t kAhead = 8;
  const uint64_t time = call.returned();
  bool achieved = false;
  int64_t closed = 0;
  for (int32_t index = 0; index < count; index++) {
    if (index + kAhead < count) request_array.prefetch(position_of(index + kAhead));
    if (!request_array.is_null(position_of(index))) closed++;
    release_variable(call['R'], position_of(index));
    HeldRequest* request = request_array.take(position_of(index));
    if (request != nullptr && (complete_plain(*request, time) || complete_other(call, *request, index)))
      achieved = true;
  }
  count_requests(-closed);
  return achieved;
}

[[gnu::noinline]] bool after_array(const MpiCall& call) {
  if (!found_any(call)) return !tape::is_poll(call.role);
  const bool are_all = !call.has('i') && !call.has('o');
  const auto* positions =
      are_all ? nullptr : reinterpret_cast<const int32_t*>(call[call.has('i') ? 'i' : 'I']);
  const int32_t count = are_all ? call.request_count() : call.has('i') ? 1 : call.result('o');
  const auto position_of = [=](int32_t index) {
    return static_cast<size_t>(are_all ? index : positions[index]);
  };
  return complete_in_array(call, count, position_of) || call.thread.unknown_requests != 0 ||
         !tape::is_poll(call.role);
}

// Counts the requests that the call has completed or freed. A wait for all has released their variables.
void close_requests(const MpiCall& call) {
  if (call.role == Role::wait_all) {
    count_requests(-call.handles);
    return note_requests_left();
  }
  if (!found_any(call)) return;
  const bool are_all = !call.has('i') && !call.has('o');
  const std::span<const int32_t> positions =
      call.has('i') ? std::span(reinterpret_cast<const int32_t*>(call['i']), 1) : completed_indices(call);
  for (const int32_t position : positions) release_variable(call['R'], static_cast<size_t>(position));
  for (int32_t position = 0; are_all && position < call.request_count(); position++)
    release_variable(call['R'], static_cast<size_t>(position));
  count_requests(are_all ? -call.handles : -static_cast<int64_t>(positions.size()));
}

}  // namespace

void note_new_request(const MpiCall& call, const Operation& operation) {
  if (call.has('r')) {
    if (call.role != Role::receive) note_variable(call['r'], operation.site, operation.call);
    count_requests(1);
  }
  if (call.has('q'))
    add_live_object(
        abi.handle_at(call['q']),
        {.site = operation.site, .call = operation.call, .kind = tape::ObjectKind::persistent_request});
  if (is_compound(call)) return add_compound_request(call);
  probe::add_request(abi.handle_at(call[call.has('q') ? 'q' : 'r']), operation,
                     call.has('q') ? Operation::kPersistent | Operation::kInactive : 0,
                     {call.comm, call.frame});
}

void before_requests(MpiCall& call) {
  if (call.has('R') && call['R'] == 0) return;
  if (suits_array(call)) {
    // A copy, so that a frequent call can keep its own in registers.
    MpiCall copy = call;
    if ((call.uses_array = before_array(copy))) return;
  }
  bool wants_statuses = false;
  const uint64_t tid = call.thread.tid;
  const uint64_t activity = call.thread.activity;
  Word previous = 0;
  for (int32_t position = call.request_count() - 1; position >= 0; position--) {
    const Word handle =
        call.has('h') ? abi.handle(call['h']) : abi.handle_at(call['R'], static_cast<size_t>(position));
    if (handle == abi.null_request) continue;
    call.handles++;
    if (call.role == Role::wait_all) release_variable(call['R'], static_cast<size_t>(position));
    // Sends that completed at once share a handle. Its entry is held already, and a search for it is slow.
    HeldRequest* request = std::exchange(previous, handle) != handle ? probe::hold_request(handle) : nullptr;
    if (request == nullptr) {
      call.thread.unknown_requests = 1;
      continue;
    }
    request->position = position;
    request->next = call.requests;
    call.requests = request;
    tape::Request& entry = *request->entry;
    if (entry.asked_at == tape::Request::kInArray) probe::is_request_array_stale = true;
    entry.asked_by = tid;
    entry.asked_at = activity;
    if (call.role == Role::start) start(*request, call);
    if (tape::is_one_of<Role::cancel, Role::free_request>(call.role) &&
        entry.operation.action == Action::collective && is_active(entry.operation))
      note_in_use(entry.operation);
    if (call.role == Role::cancel) entry.operation.flags |= Operation::kCancelled;
    if (call.role == Role::cancel || call.role == Role::start) request->origin.stamp = 0;
    if (call.role != Role::free_request) check_frame(*request, call);
    if (needs_status(entry.operation)) wants_statuses = true;
  }
  if (call.request_count() == 1 && call.requests != nullptr) {
    const Operation& only = call.requests->entry->operation;
    call.operation.comm = only.comm;
    address(call.operation, only.peer, only.tag);
  }
  // An earlier poll from this place may have had one request.
  if (tape::is_poll(call.role) && (call.request_count() != 1 || call.requests == nullptr)) {
    call.operation.comm = 0;
    address(call.operation, tape::kNoPeer, tape::kNoTag);
  }
  if (wants_statuses) supply_statuses(call);
}

bool after_requests(MpiCall& call) {
  if (call.uses_array) return after_array(MpiCall(call));
  const std::span<const int32_t> indices = completed_indices(call);
  const bool are_indices_sorted = std::is_sorted(indices.begin(), indices.end());
  const bool completes = call.role != Role::start && call.role != Role::cancel && call.role != Role::peek;
  bool achieved = call.thread.unknown_requests != 0 && completes;
  for (HeldRequest* next = std::exchange(call.requests, nullptr); next != nullptr;) {
    HeldRequest& request = *std::exchange(next, next->next);
    const int32_t index = completes ? completion_index(call, request.position, are_indices_sorted) : -1;
    if (call.role == Role::start && request.entry->operation.action < Action::receive &&
        request.origin.partitions == 0)
      emit_start(request.entry->operation, call.operation.since);
    if (index < 0) {
      probe::let_go(request);
    } else if (complete_plain(request, call.returned()) || complete(call, request, status_at(call, index))) {
      achieved = true;
    }
  }
  if (completes) close_requests(call);
  return !tape::is_poll(call.role) || (achieved && found_any(call));
}

void hold_array(MpiCall& call) {
  for (int32_t position = 0; position < call.request_count(); position++) {
    HeldRequest* request = request_array.take(static_cast<size_t>(position));
    if (request == nullptr) continue;
    request->position = position;
    request->next = std::exchange(call.requests, request);
  }
}

void abandon_requests(HeldRequest* first, Word handles) {
  for (HeldRequest* next = first; next != nullptr;) {
    HeldRequest& request = *std::exchange(next, next->next);
    distrust(request.origin.comm);
    const bool gone =
        handles != 0 && abi.handle_at(handles, static_cast<size_t>(request.position)) == abi.null_request;
    if (gone) end_compound(request);
    (gone ? probe::remove_request : probe::let_go)(request);
  }
}

}  // namespace ranktape::preload
