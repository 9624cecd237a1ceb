// Calls that return an error, or never return. The error's class often tells how much of the call took place,
// and then the tables can be put right. Otherwise the call's communicator is marked as unsure.
#include <utility>

#include "preload/hook/outer_call.h"
#include "preload/mpi/call.h"

namespace ranktape::preload {
namespace {

using tape::Role;

constexpr int kBadBuffer = 1;
constexpr int kBadRank = 6;
// In all ABIs, the classes that tell of a file are in this range.
constexpr int kFirstFileError = 20;
constexpr int kLastFileError = 45;

// MPI_Error_class would itself raise an error for a code that a tool has made up.
int class_of(int code) {
  constexpr int kClassInMpich = 0x7f;
  constexpr int kAddedByProgram = 0x40000000;
  return abi.library == tape::Library::mpich && (code & kAddedByProgram) == 0 ? code & kClassInMpich : code;
}

// Libraries check their arguments before they do anything else.
bool is_rejection(int code) {
  const int error = class_of(code);
  const ErrorClasses& classes = abi.errors;
  return (error >= kBadBuffer && error <= kBadRank) || error == classes.root || error == classes.reduction ||
         error == classes.argument;
}

// A message that is too long for its buffer has still been received.
bool has_received(const MpiCall& call, int code) {
  return class_of(code) == abi.errors.truncation && call.has('s');
}

// The members have met, and the file system has refused.
bool has_tried_to_open(const MpiCall& call, int code) {
  return call.has('H') && class_of(code) >= kFirstFileError && class_of(code) <= kLastFileError;
}

// Removes from the tables a call that did not take place. Says whether that was possible.
bool take_back(const tape::Operation& operation, tape::Comm* comm) {
  const Role role = tape::role(operation.call);
  if (is_message(role))
    return operation.action >= tape::Action::receive || tape::has_argument(operation.call, "q") ||
           operation.peer < 0 || operation.comm == 0 || probe::uncount_send(operation);
  // A collective that frees its object or has a tally has left more behind than its place in the history.
  if (!tape::is_collective(role) || role == Role::create_group || tape::has_argument(operation.call, "yvjJ"))
    return false;
  return comm != nullptr && probe::unenter_collective(*comm, operation.order, operation.datatype);
}

}  // namespace

void settle_failed_call(MpiCall call, int code) {
  const probe::KeepErrno keep_errno;
  if (has_received(call, code)) {
    is_on_requests(call.role) ? static_cast<void>(after_requests(call)) : after_message(call);
    return;
  }
  if (is_rejection(code) && take_back(call.operation, call.comm)) return;
  // Members on which the call has succeeded count what it made as a child of the communicator.
  if (call.comm != nullptr && tape::has_argument(call.operation.call, "CWH")) call.comm->children++;
  if (has_tried_to_open(call, code)) return;
  distrust(call.comm);
  if (is_on_requests(call.role)) probe::recorder.tape.process->miscounts_requests = 1;
  if (call.uses_array) hold_array(call);
  abandon_requests(call.requests, call.has('R') ? call['R'] : 0);
}

void note_left_call() {
  probe::ThreadState& own = probe::this_thread;
  // If an error handler has thrown or jumped, the call has failed with the handler's code.
  const int code = std::exchange(own.raised_error, 0);
  const bool is_plain = std::exchange(own.nested_calls, 0) == 0 && !own.in_hidden_tool;
  own.in_hidden_tool = false;
  const tape::Operation& operation = probe::current_call(*own.entry);
  if (!(is_plain && is_rejection(code) && take_back(operation, probe::comm_with_id(operation.comm))))
    probe::note_loss(tape::Loss::calls);
}

}  // namespace ranktape::preload
