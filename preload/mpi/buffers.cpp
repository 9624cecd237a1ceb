#include "preload/mpi/buffers.h"

namespace ranktape::preload {
namespace {

using tape::Role;

bool has_in_name(tape::Call call, std::string_view part) {
  return tape::info(call).name.find(part) != std::string_view::npos;
}

Buffer buffer_at(const MpiCall& call, size_t first) {
  const Word count = call.arguments[first + 1];
  return {call.arguments[first],
          call.large_counts ? static_cast<int64_t>(count) : static_cast<int32_t>(count),
          call.arguments[first + 2]};
}

Buffers buffers_of_message(const MpiCall& call) {
  const Buffer first = call.has('p') && call.operation.peer == tape::kNoPeer ? Buffer() : buffer_at(call, 0);
  if (call.role == Role::receive || call.role == Role::matched_receive) return {{}, first};
  if (call.role != Role::send_receive || call.thread.second.peer == tape::kNoPeer) return {first, {}};
  return call.has('B') ? Buffers{first, {call['B'], call.count('N'), call['T']}}
                       : Buffers{{}, buffer_at(call, 0)};
}

Buffers buffers_of_access(const MpiCall& call) {
  if (call.operation.peer == tape::kNoPeer) return {};
  const Buffer own{call['b'], call.has('n') ? call.count('n') : 1, call['t']};
  return tape::is_put(call.operation.call) || tape::is_accumulate(call.operation.call) ? Buffers{own, {}}
                                                                                       : Buffers{{}, own};
}

Buffers buffers_of_collective(const MpiCall& call) {
  const tape::Call name = call.operation.call;
  const bool is_root = call.operation.peer == probe::recorder.tape.process->mpi_rank;
  const int64_t members = call.comm->members.size;
  Buffers both;
  if (call.has('O')) {
    both = {{call.arguments[0], call.count('n'), call['t'], has_in_name(name, "scatter_block") ? members : 1},
            {call.arguments[1], has_in_name(name, "xscan") && call.arguments[1] == 0 ? 0 : call.count('n'),
             call['t']}};
  } else if (has_two_sides(name)) {
    both = {buffer_at(call, 0), buffer_at(call, 3)};
    if (call.role == Role::from_root || has_in_name(name, "lltoall")) both.read.blocks = members;
    if (call.role != Role::from_root) both.written.blocks = members;
  } else {
    (is_root ? both.read : both.written) = buffer_at(call, 0);
  }
  if (both.read.address == abi.in_place || (call.role == Role::from_root && !is_root)) both.read = {};
  if (both.written.address == abi.in_place || (call.role == Role::to_root && !is_root)) both.written = {};
  return both;
}

}  // namespace

std::optional<uint64_t> shared_bytes(const Span& one, const Span& other) {
  const uint64_t low = std::max(one.low, other.low);
  const uint64_t high = std::min(one.high, other.high);
  if (low >= high) return std::nullopt;
  if (one.is_dense && other.is_dense) return high - low;
  // The first and the last byte of a span are never in a gap.
  const auto has_end_of = [](const Span& outer, const Span& inner) {
    return outer.is_dense && (inner.low >= outer.low || inner.high <= outer.high);
  };
  const bool is_sure =
      one.low == other.low || one.high == other.high || has_end_of(one, other) || has_end_of(other, one);
  return is_sure ? std::optional<uint64_t>(0) : std::nullopt;
}

Span span_of(Word address, int64_t count, Word datatype) {
  const Extent extent = extent_of(count, datatype);
  if (extent.bytes == 0 || extent.bytes == tape::kNoSize) return {};
  const uint64_t low = address + static_cast<uint64_t>(extent.lead);
  return {low, low + extent.bytes, extent.bytes == bytes_of(count, datatype)};
}

bool has_two_sides(tape::Call call) {
  const std::string_view letters = tape::info(call).arguments;
  return tape::is_collective(tape::role(call)) &&
         (letters.starts_with("bntBNT") || letters.starts_with("---bnt"));
}

Buffers buffers_of(const MpiCall& call) {
  if (!call.has('t')) return {};
  if (call.role == Role::rma) return call.comm != nullptr ? buffers_of_access(call) : Buffers();
  if (!call.has('n') || call.has('j') || call.has('J')) return {};
  if (tape::is_message(call.role)) return buffers_of_message(call);
  return call.comm != nullptr && call.comm->remote.size == 0 ? buffers_of_collective(call) : Buffers();
}

}  // namespace ranktape::preload
