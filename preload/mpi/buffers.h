// The memory that a call reads and writes, by the arguments that the standard makes significant on this rank.
#pragma once

#include <optional>

#include "preload/mpi/call.h"

namespace ranktape::preload {

struct Span {
  uint64_t low = 0;
  uint64_t high = 0;
  bool is_dense = true;  // its datatype has no gaps

  bool empty() const { return low == high; }
};

// Nothing unless they surely overlap. Zero where gaps leave the amount open.
std::optional<uint64_t> shared_bytes(const Span& one, const Span& other);

Span span_of(Word address, int64_t count, Word datatype);

struct Buffer {
  Word address = 0;
  int64_t count = 0;  // for one member. Zero if the call has no such buffer
  Word datatype = 0;
  int64_t blocks = 1;  // of that count

  uint64_t block_bytes() const { return bytes_of(count, datatype); }
  Span span() const { return span_of(address, count * blocks, datatype); }
};

struct Buffers {
  Buffer read;
  Buffer written;
};

// Leaves out those of intercommunicators' collectives, and of collectives with a count for each member.
Buffers buffers_of(const MpiCall& call);

// Whether a collective has a count and a datatype both for what it sends and for what it receives.
bool has_two_sides(tape::Call call);

}  // namespace ranktape::preload
