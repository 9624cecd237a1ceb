// Collectives, with what all members must agree on: the function, root, reduction and size.
#include "preload/mpi_call.h"

namespace ranktape::preload {
namespace {

// A gather or scatter names a block twice, and each member's other description need not be valid.
uint64_t agreed_bytes(const MpiCall& call, bool is_root) {
  if (!call.has('n')) return tape::kNoSize;
  const bool as_received = call.has('N') && is_root == (call.role == tape::Role::to_root);
  return as_received ? bytes_of(call.count('N'), call['T']) : bytes_of(call.count('n'), call['t']);
}

}  // namespace

void before_collective(MpiCall& call) {
  tape::Operation& operation = call.operation;
  operation.action = tape::Action::collective;
  if (call.comm == nullptr) return;
  tape::Collective collective{
      .site = operation.site, .bytes = tape::kNoSize, .root = tape::kNoPeer, .call = operation.call};
  // The two sides of an intercommunicator give different roots and sizes.
  if (call.comm->remote.size == 0) {
    if (call.has('k')) collective.root = probe::world_rank(call.comm->members, call.integer('k'));
    collective.bytes = agreed_bytes(call, collective.root == probe::recorder.tape.process->mpi_rank);
  }
  if (call.has('O')) collective.reduction = reduction_number(call['O']);
  if (collective.reduction == tape::kUserOp) operation.flags |= tape::Operation::kUserReduction;
  operation.peer = collective.root;
  operation.bytes = collective.bytes;
  operation.order = probe::enter_collective(*call.comm, collective);
}

}  // namespace ranktape::preload
