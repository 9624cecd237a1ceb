#include "preload/mpi/described.h"

namespace ranktape::preload {
namespace {

void leave_descriptor(tape::Thread& thread) {
  thread.call = probe::current_call(thread);
  if (tape::role(thread.call.call) != tape::Role::send_receive) thread.second.action = tape::Action::none;
  tape::store(thread.descriptor, 0);
}

}  // namespace

int fail_described(MpiCall call, int code) {
  tape::Thread& thread = call.thread;
  leave_descriptor(thread);
  stamp_return(thread, false);
  settle_failed_call(call, code);
  CallEvents{thread, thread.call.call, tape::Layer::mpi}.end(code);
  thread.failure = {thread.left, thread.call.site, error_text(code), thread.call.call, 0};
  close_call(thread);
  return code;
}

void emit_return(tape::Thread& thread) {
  leave_descriptor(thread);
  CallEvents{thread, thread.call.call, tape::Layer::mpi}.emit_end(0);
}

[[gnu::flatten]] void add_described_request(Word handle, const probe::Descriptor& descriptor) {
  probe::add_request(handle, *descriptor.operation, 0,
                     {descriptor.comm, descriptor.frame, descriptor.id, 0, descriptor.stamp});
}

}  // namespace ranktape::preload
