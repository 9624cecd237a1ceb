// Collectives, with what all members must agree on: the function, root, reduction and size.
#include "preload/mpi/call.h"
#include "preload/mpi/datatypes.h"
#include "probe/tables/concurrency.h"

namespace ranktape::preload {
namespace {

bool has_count_per_member(const MpiCall& call) { return call.has('j') || call.has('J'); }

// The letters of the sending or the receiving side.
struct Letters {
  char count, counts, type, types;
};
constexpr Letters kSent{'n', 'j', 't', 'V'};
constexpr Letters kReceived{'N', 'J', 'T', 'Y'};

// What one side of the call says of the block for `member`. Arrays of counts are always in host memory.
uint64_t block_bytes(const MpiCall& call, Letters side, uint32_t member) {
  if (!call.has(side.counts)) return bytes_of(call.count(side.count), call[side.type]);
  if (call[side.counts] == 0 || (call.has(side.types) && call[side.types] == 0)) return tape::kNoSize;
  return bytes_of(call.large_counts ? reinterpret_cast<const int64_t*>(call[side.counts])[member]
                                    : reinterpret_cast<const int32_t*>(call[side.counts])[member],
                  call.has(side.types) ? abi.handle_at(call[side.types], member) : call[side.type]);
}

uint64_t bytes_sent(const MpiCall& call, uint32_t self, uint32_t member) {
  if (!call.has('t') && !call.has('V')) return block_bytes(call, kReceived, member);  // a reduction
  if (!call.has('L') || call['L'] != abi.in_place) return block_bytes(call, kSent, member);
  return block_bytes(call, kReceived, call.has('j') ? member : self);
}

// Reads only the arguments that the standard makes significant on this member.
void tally_counts(const MpiCall& call, const tape::Collective& collective) {
  int position = 0;
  if (RANKTAPE_PMPI(Comm_rank, call['c'], &position) != 0) return;
  const auto self = static_cast<uint32_t>(position);
  const uint32_t size = call.comm->members.size;
  const auto root = call.has('k') ? static_cast<uint32_t>(call.integer('k')) : self;
  if (root >= size) return;
  const bool sends = !call.has('k') || (root == self) == call.has('j');
  const bool receives = !call.has('k') || !sends;
  tape::Tally tally{.last = collective};
  for (uint32_t member = root == self ? 0 : root; member < (root == self ? size : root + 1); member++) {
    if (member == self) continue;
    const uint64_t sent = sends ? bytes_sent(call, self, member) : 0;
    const uint64_t received = receives ? block_bytes(call, kReceived, call.has('O') ? self : member) : 0;
    if (sent == tape::kNoSize || received == tape::kNoSize) return;
    tally.sent += sent;
    tally.received += received;
    tally.sent_weighted += sent * tape::receiver_weight(member);
    tally.received_weighted += received * tape::sender_weight(member);
  }
  probe::keep_tally(*call.comm, tally);
}

// A gather or scatter describes a block as sent and as received. On each member only one of the two need be
// valid.
void describe_block(const MpiCall& call, bool is_root, tape::Collective& collective) {
  if (!call.has('n') || has_count_per_member(call)) return;
  const bool as_received = call.has('N') && is_root == (call.role == tape::Role::to_root);
  const Letters side = as_received ? kReceived : kSent;
  collective.bytes = bytes_of(call.count(side.count), call[side.type]);
  call.operation.datatype = id_of_datatype(call[side.type], collective.bytes);
  if (collective.bytes != 0 && collective.bytes != tape::kNoSize)
    collective.element_bytes =
        static_cast<uint8_t>(std::min<uint64_t>(bytes_of(1, call[side.type]), UINT8_MAX));
}

}  // namespace

void before_collective(MpiCall& call) {
  tape::Operation& operation = call.operation;
  operation.action = tape::Action::collective;
  if (call.comm == nullptr) return;
  if (probe::recorder.threaded) probe::check_collective_is_alone(call.thread);
  tape::Collective collective{
      .site = operation.site, .bytes = tape::kNoSize, .root = tape::kNoPeer, .call = operation.call};
  // The two sides of an intercommunicator give different roots and sizes.
  if (call.comm->remote.size == 0) {
    if (call.has('k')) collective.root = probe::world_rank(call.comm->members, call.integer('k'));
    describe_block(call, collective.root == probe::recorder.tape.process->mpi_rank, collective);
    if (has_count_per_member(call)) tally_counts(call, collective);
  }
  if (call.has('O')) collective.reduction = reduction_number(call['O']);
  if (collective.reduction == tape::kUserOp) operation.flags |= tape::Operation::kUserReduction;
  operation.peer = collective.root;
  operation.bytes = collective.bytes;
  operation.order = probe::enter_collective(*call.comm, collective, operation.datatype);
}

}  // namespace ranktape::preload
