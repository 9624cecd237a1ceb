// Each thread writes its cells into a block of its own, and then takes the oldest that no thread holds. So
// the threads share the tape's history by their need, and write it without atomics.
#pragma once

#include "probe/core/threads.h"

namespace ranktape::probe {

// Rises from 1, each time that the threads have gone through all blocks. A cell is overwritten by the end of
// the lap after its own, unless its thread has written little since.
uint32_t present_lap();

using LapHook = void (*)();
bool start_blocks(LapHook on_new_lap);

// The thread gets none if many threads have blocks already.
void take_first_block();
void give_up_blocks();

// For a thread that has a block. It reads the clock.
[[gnu::noinline, gnu::cold]] void take_next_block();

inline bool has_block() { return this_thread.cell != nullptr; }
inline bool is_block_full() { return this_thread.cell >= this_thread.cells_end; }

// Whether the thread makes its calls so quickly that reading the clock for each would slow it down, and has
// room for the next.
inline bool is_in_burst(const tape::Thread& thread) {
  return reinterpret_cast<uint64_t>(this_thread.cell) < __atomic_load_n(&thread.burst_end, __ATOMIC_RELAXED);
}

// Needs a block that is not full.
[[gnu::always_inline]] inline tape::Cell& write_cell(uint64_t head, uint64_t first, uint64_t second,
                                                     uint64_t third) {
  tape::Cell& cell = *this_thread.cell++;
  tape::store_relaxed(cell.words[0], first);
  tape::store_relaxed(cell.words[1], second);
  // A block starts out cleared.
  if (!__builtin_constant_p(third) || third != 0) tape::store_relaxed(cell.words[2], third);
  tape::store(cell.head, head);
  return cell;
}

}  // namespace ranktape::probe
