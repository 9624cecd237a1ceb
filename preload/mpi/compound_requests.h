// Requests that stand for more than one message or collective: both halves of MPI_Isendrecv, the partitions
// of a send, and the rounds of a persistent collective.
#pragma once

#include "preload/mpi/call.h"
#include "probe/core/events.h"

namespace ranktape::preload {

// Of a call that makes a request.
inline bool is_compound(const MpiCall& call) {
  return call.role == tape::Role::send_receive || (call.has('K') && call.role == tape::Role::send) ||
         (call.has('q') && tape::is_collective(call.role));
}

[[gnu::noinline]] void add_compound_request(MpiCall call);
[[gnu::noinline]] void start_compound(probe::HeldRequest& request);
// Before any request is removed. False if its status does not say which message it has received.
[[gnu::noinline]] bool end_compound(const probe::HeldRequest& request);

// Runs before the real function, after which the send may complete at once.
void note_ready_partitions(const MpiCall& call);

// Emitted after the event of the call that starts the send, so that a timeline shows it inside that call.
inline void emit_start(const tape::Operation& send, uint64_t time) {
  probe::emit({.time = time,
               .type = tape::EventType::transfer_start,
               .call = send.call,
               .peer = send.peer,
               .tag = send.tag,
               .values = {send.comm, send.bytes, send.order, send.datatype}});
}

}  // namespace ranktape::preload
