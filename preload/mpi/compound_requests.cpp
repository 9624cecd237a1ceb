#include "preload/mpi/compound_requests.h"

#include <numeric>

namespace ranktape::preload {
namespace {

using tape::Operation;
using tape::Partitions;

constexpr uint8_t kNotStarted = Operation::kPersistent | Operation::kInactive;

// Leaves most of the table to real communicators.
constexpr int32_t kMostRounds = 128;
constinit int32_t rounds_in_use = 0;

// For what belongs to a request. It is no handle of MPI's.
Word companion_of(Word handle) {
  return (handle & ~probe::HeldRequest::kHeld) ^ Word { 1 } << 59;
}

// Members may start their persistent collectives in any order. So each has a communicator of its own in the
// tape, on which its rounds are counted.
tape::Comm* add_rounds(const MpiCall& call, Word handle) {
  if (call.comm == nullptr || tape::load(rounds_in_use) >= kMostRounds || !probe::has_room_for_comm())
    return nullptr;
  __atomic_add_fetch(&rounds_in_use, 1, __ATOMIC_RELAXED);
  const tape::Comm& parent = *call.comm;
  return probe::add_comm(companion_of(handle), {.id = mix(parent.id, ~call.operation.order),
                                                .parent = parent.id,
                                                .created = probe::now(),
                                                .site = call.operation.site,
                                                .members = parent.members,
                                                .remote = parent.remote,
                                                .call = call.operation.call,
                                                .flags = parent.flags});
}

uint64_t share_of(const MpiCall& call) {
  if (call.has('I')) {
    const std::span listed(reinterpret_cast<const int32_t*>(call['I']),
                           static_cast<size_t>(call['I'] != 0 ? std::max(call.integer('n'), 0) : 0));
    return Partitions::share(listed.size(), std::accumulate(listed.begin(), listed.end(), uint64_t{0}));
  }
  const int64_t first = call.integer('D');
  const int64_t last = call.has('Q') ? call.integer('Q') : first;
  const auto count = static_cast<uint64_t>(std::max<int64_t>(last - first + 1, 0));
  return Partitions::share(count, count * static_cast<uint64_t>(first + last) / 2);
}

}  // namespace

void add_compound_request(MpiCall call) {
  const Word handle = abi.handle_at(call[call.has('q') ? 'q' : 'r']);
  probe::RequestOrigin origin{call.comm, call.frame};
  Operation operation = call.operation;
  if (call.role == tape::Role::send_receive) {
    probe::add_request(companion_of(handle), operation, Operation::kHalf, origin);
    return probe::add_request(handle, call.thread.second, Operation::kHalf, origin);
  }
  if (!call.has('K')) {
    origin.comm = add_rounds(call, handle);
    operation.comm = origin.comm != nullptr ? origin.comm->id : 0;
  } else if (const auto partitions = static_cast<uint32_t>(call.integer('K'));
             partitions <= Partitions::kMost) {
    origin.partitions = partitions;
  } else {
    distrust(call.comm);
  }
  probe::add_request(handle, operation, kNotStarted, origin);
}

void start_compound(probe::HeldRequest& request) {
  Operation& operation = request.entry->operation;
  if (request.origin.partitions != 0) {
    operation.order = Partitions::none_of(request.origin.partitions);
    operation.flags |= Operation::kUnready;
  } else if (request.origin.comm != nullptr) {
    operation.order = probe::enter_collective(
        *request.origin.comm,
        {.site = operation.site, .bytes = operation.bytes, .root = operation.peer, .call = operation.call},
        operation.datatype);
  }
}

bool end_compound(const probe::HeldRequest& request) {
  const Operation& operation = request.entry->operation;
  const Word companion = companion_of(request.key);
  if ((operation.flags & Operation::kHalf) == 0) {
    if (operation.action == tape::Action::collective && (operation.flags & Operation::kPersistent) != 0 &&
        probe::free_comm(tape::CommKind::communicator, companion) != nullptr)
      __atomic_sub_fetch(&rounds_in_use, 1, __ATOMIC_RELAXED);
    return true;
  }
  if (probe::HeldRequest* send = probe::hold_request(companion)) probe::remove_request(*send);
  // MPICH runs both halves as a schedule, which has no source or tag.
  if (abi.library != tape::Library::mpich || !has_wildcard(operation)) return true;
  distrust(request.origin.comm);
  return false;
}

// The message counts as sent once all of it is ready.
void note_ready_partitions(const MpiCall& call) {
  const probe::HeldRequest* request = probe::find_request(abi.handle(call['h']));
  if (request == nullptr || (tape::load(request->entry->operation.flags) & Operation::kUnready) == 0) return;
  Operation& send = request->entry->operation;
  const Partitions after{__atomic_add_fetch(&send.order, share_of(call), __ATOMIC_ACQ_REL)};
  if (after.ready() < after.all()) return;
  probe::count_send(send, probe::unknown_channel());
  __atomic_and_fetch(&send.flags, ~Operation::kUnready, __ATOMIC_RELEASE);
  emit_start(send, call.operation.since);
}

}  // namespace ranktape::preload
