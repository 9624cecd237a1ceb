#include "preload/mpi/arguments.h"

#include "preload/mpi/buffers.h"
#include "preload/mpi/datatypes.h"
#include "preload/mpi/misuse.h"

namespace ranktape::preload {
namespace {

using tape::Misuse;

// By the numbers of tape::Collective::reduction.
bool is_defined_for(uint8_t reduction, tape::TypeFamily family) {
  using enum tape::TypeFamily;
  const bool is_whole = family == integer || family == natural;
  switch (reduction) {
    case 1:  // MPI_MAX
    case 2: return is_whole || family == floating;
    case 3:  // MPI_SUM
    case 4: return is_whole || family == floating || family == complex;
    case 5:  // MPI_LAND
    case 7:
    case 9: return is_whole || family == logical;
    case 6:  // MPI_BAND
    case 8:
    case 10: return is_whole || family == byte;
    case 13:  // MPI_REPLACE, which is for windows
    case 14: return false;
    default: return true;
  }
}

void check_reduction(const MpiCall& call) {
  const tape::DatatypeId datatype = call.operation.datatype;
  const uint8_t reduction = reduction_number(call['O']);
  if (signature_with(datatype).is_uniform() &&
      !is_defined_for(reduction, signature_with(datatype).runs[0].type().family))
    note_misuse(Misuse::unsuitable_reduction, call.operation.comm, {}, reduction, datatype);
}

// What a call sends has to fit what it receives: exactly in a collective, and as its beginning otherwise.
void check_sides(const MpiCall& call, const Buffer& sent, const Buffer& received) {
  const uint64_t sent_bytes = sent.block_bytes();
  const uint64_t received_bytes = received.block_bytes();
  const tape::DatatypeId from = id_of_datatype(sent.datatype, sent_bytes);
  const tape::DatatypeId to = id_of_datatype(received.datatype, received_bytes);
  if (from == 0 || to == 0) return;
  const bool fits =
      call.role == tape::Role::rma ? sent_bytes <= received_bytes : sent_bytes == received_bytes;
  const bool may_match = signature_with(from).hash == signature_with(to).hash ||
                         signature_with(from).is_untyped() || signature_with(to).is_untyped();
  if (!fits || !may_match)
    note_misuse(Misuse::two_datatypes, call.operation.comm, {}, sent_bytes << 16 | from,
                received_bytes << 16 | to);
}

void check_buffer(const MpiCall& call, const Buffer& buffer) {
  if (buffer.count <= 0) return;
  if (is_uncommitted(buffer.datatype)) note_misuse(Misuse::uncommitted_datatype, call.operation.comm);
  if (const Span span = buffer.address == 0 ? buffer.span() : Span(); !span.empty() && span.low == 0)
    note_misuse(Misuse::null_buffer, call.operation.comm, {}, span.high);
}

}  // namespace

void check_arguments(MpiCall call) {
  const tape::Call name = call.operation.call;
  if (name == tape::Call::MPI_Comm_split)
    if (const auto color = static_cast<int32_t>(call.arguments[1]); color < 0 && color != kMpiUndefined)
      note_misuse(Misuse::negative_color, call.operation.comm, {}, static_cast<uint64_t>(color));
  if (call.has('O')) check_reduction(call);
  const auto [read, written] = buffers_of(call);
  check_buffer(call, read);
  check_buffer(call, written);
  if (call.role == tape::Role::rma && call.has('T')) {
    const Buffer target{0, call.count('N'), call['T']};
    read.count != 0 ? check_sides(call, read, target) : check_sides(call, target, written);
  }
  if (read.count <= 0 || written.count <= 0) return;
  if (has_two_sides(name)) check_sides(call, read, written);
  if (const std::optional<uint64_t> shared = shared_bytes(read.span(), written.span()))
    note_misuse(Misuse::aliased_buffers, call.operation.comm, {}, *shared);
}

}  // namespace ranktape::preload
