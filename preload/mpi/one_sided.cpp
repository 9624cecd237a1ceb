// Operations on windows, and their three kinds of synchronization apart from the fence.
#include "preload/hook/outer_call.h"
#include "preload/mpi/call.h"
#include "preload/mpi/epochs.h"
#include "probe/tables/incidents.h"
#include "tape/format/variables.h"

namespace ranktape::preload {
namespace {

using tape::Role;

// Post and complete are counted as messages to each member of their group.
template <typename Count>
void with_each_member(const MpiCall& call, const tape::Group& group, int32_t tag, Count count) {
  tape::Operation message = call.operation;
  message.tag = tag;
  for (uint32_t position = 0; position < group.size; position++) {
    message.peer = probe::world_rank(group, static_cast<int32_t>(position));
    count(message);
  }
}

void post(tape::Operation& message) { probe::count_send(message, probe::this_thread.channel); }

void receive(const tape::Operation& message) {
  probe::count_receive(message, message.peer, message.tag, probe::this_thread.channel);
}

void note_flushed(const MpiCall& call) {
  if (call.operation.peer != tape::kAnyPeer)
    return probe::note_flushed(call.comm->id, call.operation.peer, probe::this_thread.channel);
  call.comm->epochs.changed = call.comm->flushed = probe::now();
}

}  // namespace

[[gnu::noinline]] void note_reach(const tape::Operation& operation, const tape::Comm& window,
                                  Word displacement, Extent extent) {
  if (operation.peer < 0 || extent.bytes == 0 || extent.bytes == tape::kNoSize) return;
  const bool only_reads = tape::is_get(operation.call);
  const bool is_dynamic = window.call == tape::Call::MPI_Win_create_dynamic;
  const auto flags = static_cast<uint8_t>((only_reads ? 0 : tape::Access::kWrites) |
                                          (is_dynamic ? 0 : tape::Access::kFurthest));
  const uint64_t time = tape::is_estimate(operation.since) ? probe::read_clock() : operation.since;
  probe::note_access(
      mix(window.id + (is_dynamic ? operation.site : 0), static_cast<uint64_t>(operation.peer)),
      {time, operation.site, window.id, displacement, extent.lead, extent.bytes, operation.peer,
       operation.call, flags},
      static_cast<uint64_t>(std::max(window.unit, 1)));
}

[[gnu::noinline]] void note_lock_used(const tape::Comm& window, int32_t target) {
  if (tape::Lock* entry = probe::find_lock(window.id, target); entry != nullptr) entry->used = 1;
}

void before_one_sided(MpiCall& call) {
  tape::Operation& operation = call.operation;
  if (call.comm == nullptr) return;
  tape::Comm& window = *call.comm;
  probe::note_traffic(window);
  if (tape::is_passive_target(call.role))
    address(operation, call.has('p') ? peer_of(&window, call.integer('p')) : tape::kAnyPeer, tape::kNoTag);
  check_epochs(call);
  switch (call.role) {
    case Role::rma:
      operation.action = tape::Action::transfer;
      operation.bytes = bytes_of(call.has('n') ? call.count('n') : 1, call['t']);
      probe::count_rma(operation, window, probe::this_thread.channel);
      note_reach(operation, window, call['d'],
                 call.has('T') ? extent_of(call.count('N'), call['T']) : Extent{0, operation.bytes});
      break;
    case Role::lock:
      if ((call.integer('a') & abi.mode_nocheck) == 0 && operation.peer != tape::kNoPeer)
        probe::add_lock({operation.since, window.id, operation.site, operation.peer,
                         call.has('l') && call.integer('l') == abi.lock_exclusive});
      break;
    case Role::post:
      window.exposure = members_of_group(abi.handle(call['u'])).group;
      with_each_member(call, window.exposure, tape::kPostTag, post);
      break;
    case Role::access: window.access = members_of_group(abi.handle(call['u'])).group; break;
    default: break;
  }
}

void after_one_sided(MpiCall& call) {
  if (call.comm == nullptr) return;
  tape::Comm& window = *call.comm;
  change_epochs(call);
  switch (call.role) {
    case Role::lock:
      if (tape::Lock* entry = probe::find_lock(window.id, call.operation.peer)) entry->returned = 1;
      break;
    case Role::flush:
      note_lock_used(window, call.operation.peer);
      note_flushed(call);
      break;
    case Role::unlock:
      probe::remove_lock(window.id, call.operation.peer);
      note_flushed(call);
      break;
    case Role::complete:
      with_each_member(call, window.access, tape::kPostTag, receive);
      with_each_member(call, window.access, tape::kCompleteTag, post);
      window.epochs.changed = window.flushed = probe::now();
      break;
    case Role::expose_wait:
    case Role::expose_test: with_each_member(call, window.exposure, tape::kCompleteTag, receive); break;
    default: break;
  }
}

}  // namespace ranktape::preload
