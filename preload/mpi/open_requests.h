// Counts the requests that have not been completed. The table of requests cannot tell, because libraries give
// one shared handle to all sends that complete at once. For the same reason a send is known by the variable
// that its handle was put in.
#pragma once

#include "preload/mpi/abi.h"
#include "probe/core/blocks.h"

namespace ranktape::preload {

struct RequestVariable {
  uint64_t address;  // zero once a call has completed the request there
  uint64_t site;
  tape::Call call;
};

alignas(64) inline constinit std::array<RequestVariable, 1024> request_variables{};

inline RequestVariable& variable_at(Word address) {
  return request_variables[address / sizeof(uint32_t) % request_variables.size()];
}

inline void count_requests(int64_t more) {
  int64_t& count = probe::recorder.tape.process->open_requests;
  if (probe::recorder.concurrent) [[unlikely]] {
    __atomic_add_fetch(&count, more, __ATOMIC_RELAXED);
  } else {
    count += more;
  }
}

// A program may well have copied the handle elsewhere, so this matters only if requests are left at the end.
[[gnu::noinline]] void note_overwritten(const RequestVariable& variable);

// Call this before the request is counted.
inline void note_variable(Word address, uint64_t site, tape::Call call) {
  RequestVariable& variable = variable_at(address);
  if (variable.address == address) [[unlikely]]
    note_overwritten(variable);
  variable.address = address;
  variable.site = site;
  variable.call = call;
}

inline void release_variable(Word handles, size_t position) {
  variable_at(handles + position * abi.handle_bytes).address = 0;
}

// After a wait for all. With this, a replay of the history knows which sends the wait has needed.
inline void note_requests_left() {
  const int64_t left = probe::recorder.tape.process->open_requests;
  if (left == 0 || !probe::has_block()) return;
  if (probe::is_block_full()) probe::take_next_block();
  probe::write_cell(tape::Cell::head_of(tape::CellKind::requests_left, 0, static_cast<uint32_t>(left)), 0, 0,
                    0);
}

// At the end of MPI.
void note_unreleased_variables();

}  // namespace ranktape::preload
