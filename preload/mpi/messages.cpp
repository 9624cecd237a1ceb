// Sends, receives and probes.
#include "preload/hook/outer_call.h"
#include "preload/mpi/call.h"
#include "preload/mpi/datatypes.h"
#include "probe/tables/descriptors.h"

namespace ranktape::preload {
namespace {

using tape::Action;
using tape::Operation;
using tape::Role;

Action action_of(Role role) {
  switch (role) {
    case Role::send:
    case Role::send_receive: return Action::send;
    case Role::synchronous_send: return Action::synchronous_send;
    case Role::buffered_send: return Action::buffered_send;
    case Role::receive: return Action::receive;
    case Role::probe:
    case Role::poll_probe: return Action::probe;
    default: return Action::transfer;
  }
}

void read_envelope(Operation& operation, const MpiCall& call, char peer, char tag) {
  address(operation, peer_of(call.comm, call.integer(peer)),
          call.integer(tag) == abi.any_tag ? tape::kAnyTag : call.integer(tag));
}

Operation& receiving_half(const MpiCall& call) {
  return call.role == Role::send_receive ? call.thread.second : call.operation;
}

// A matched probe takes its message out of the queue, as a receive does.
bool takes_message(const MpiCall& call) {
  return call.has('s') && (call.role == Role::receive || call.role == Role::send_receive || call.has('m'));
}

[[gnu::noinline]] void emit_match(const Operation& receive, uint64_t peer_and_tag, uint64_t order,
                                  uint64_t time) {
  probe::emit(
      probe::PackedEvent{time,
                         probe::packed(tape::EventType::transfer_match, tape::Layer::mpi, receive.call),
                         peer_and_tag,
                         {receive.comm, receive.site, order,
                          probe::paired(static_cast<int32_t>(receive.since), receive.datatype)}});
}

// The receive that follows a wildcard probe names its source and tag, but it was the probe that chose them.
void note_probed_message(const MpiCall& call) {
  const Operation& asked = call.operation;
  if (asked.action != Action::probe || !has_wildcard(asked) || asked.peer == tape::kNoPeer ||
      call.comm == nullptr)
    return;
  std::array<int32_t, 2> source_and_tag;
  std::memcpy(source_and_tag.data(), reinterpret_cast<const std::byte*>(call['s']) + abi.source_offset,
              sizeof source_and_tag);
  probe::note_wildcard(asked, peer_of(call.comm, source_and_tag[0]), source_and_tag[1]);
}

}  // namespace

void before_message(MpiCall& call) {
  Operation& operation = call.operation;
  operation.action = action_of(call.role);
  if (call.has('n')) operation.bytes = bytes_of(call.count('n'), call['t']);
  if (call.has('K'))
    operation.bytes = bytes_of(static_cast<int64_t>(call['K'] % (Word{1} << 32) * call['M']), call['t']);
  if (call.has('t')) operation.datatype = id_of_datatype(call['t'], operation.bytes);
  if (!call.has('p')) return;
  read_envelope(operation, call, 'p', 'g');
  if (call.comm != nullptr) probe::note_traffic(*call.comm);
  if (action_of(call.role) < Action::receive && !call.has('q'))
    probe::count_send(operation, probe::unknown_channel());
  if (call.role == Role::send_receive) {
    Operation& receive = call.thread.second;
    probe::copy_operation(receive, operation);
    receive.since = operation.since;
    receive.action = Action::receive;
    receive.order = 0;
    read_envelope(receive, call, 'P', 'G');
    if (call.has('B')) {
      receive.buffer = call['B'];
      receive.bytes = bytes_of(call.count('N'), call['T']);
      receive.datatype = id_of_datatype(call['T'], receive.bytes);
    }
  }
  if (call.role == Role::poll_probe) {
    Operation probe = operation;
    probe.order = call.thread.activity;
    call.thread.polled_probe = probe;
  }
  if (call.has('s') && has_wildcard(receiving_half(call)) && call['s'] == abi.status_ignore)
    call['s'] = word(call.status);
}

void after_message(MpiCall& call) {
  if (call.has('r') || call.has('q')) return note_new_request(call, receiving_half(call));
  if (!takes_message(call)) return note_probed_message(call);
  // A receive without wildcards needs no event for its match, because the event of its end says as much.
  if (Operation& receive = call.operation; call.role == Role::receive && !has_wildcard(receive)) {
    receive.order = probe::count_receive(receive, receive.peer, receive.tag, probe::unknown_channel());
    return;
  }
  complete_receive(receiving_half(call), call.comm, reinterpret_cast<const std::byte*>(call['s']), 0,
                   call.returned());
}

void complete_receive(const Operation& receive, const tape::Comm* comm, const std::byte* status,
                      uint32_t descriptor, uint64_t time) {
  int32_t source = receive.peer;
  int32_t tag = receive.tag;
  if ((source | tag) < 0) [[unlikely]] {
    if (source == tape::kNoPeer) return;
    if (has_wildcard(receive)) {
      // The communicator may have been freed since, and its entry given to another.
      if (status == nullptr || comm == nullptr || comm->id != receive.comm)
        return probe::note_loss(tape::Loss::channels);
      std::array<int32_t, 2> source_and_tag;
      std::memcpy(source_and_tag.data(), status + abi.source_offset, sizeof source_and_tag);
      source = peer_of(comm, source_and_tag[0]);
      tag = source_and_tag[1];
    }
  }
  note_match(receive, source, tag, descriptor, time);
}

void note_match(const Operation& receive, int32_t source, int32_t tag, uint32_t descriptor, uint64_t time) {
  const uint64_t order = probe::count_receive(
      receive, source, tag, descriptor != 0 ? probe::descriptor_with(descriptor).channel : hint_for(receive));
  if (descriptor == 0 || probe::is_block_full()) [[unlikely]]
    return emit_match(receive, probe::paired(source, tag), order, time);
  probe::write_cell(tape::Cell::head_of(tape::CellKind::match, descriptor, static_cast<uint32_t>(tag)), time,
                    probe::paired(source, static_cast<int32_t>(receive.since)), order);
}

}  // namespace ranktape::preload
