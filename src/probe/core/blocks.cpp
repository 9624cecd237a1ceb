#include "probe/core/blocks.h"

#include <utility>

#include "probe/tables/lock_free.h"

namespace ranktape::probe {
namespace {

constexpr size_t kCells = std::tuple_size_v<decltype(tape::Block::cells)>;
// With more time than this for each cell, reading the clock costs under one percent.
constexpr uint64_t kBurstNs = 2000 * kCells;

// A thread also keeps the block before its present one, so that busy threads leave it some history.
struct HeldBlocks {
  tape::Block* present;
  tape::Block* earlier;
  uint64_t taken_ns;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local HeldBlocks held_blocks{};
constinit uint8_t* is_block_held = nullptr;
constinit uint64_t blocks_tried = 0;
constinit uint64_t blocks_taken = 0;
constinit size_t block_holders = 0;
constinit LapHook lap_hook = nullptr;

void release(const tape::Block* block) {
  if (block != nullptr) tape::store(is_block_held[block - recorder.tape.blocks.data()], 0);
}

// At most two thirds of the blocks are held, so this soon finds one.
tape::Block& hold_oldest() {
  const std::span<tape::Block> blocks = recorder.tape.blocks;
  for (;;) {
    const uint64_t index = __atomic_fetch_add(&blocks_tried, 1, __ATOMIC_RELAXED) % blocks.size();
    if (index == 0) lap_hook();
    if (claim<uint8_t>(is_block_held[index], 0, 1)) return blocks[index];
  }
}

}  // namespace

uint32_t present_lap() {
  return static_cast<uint32_t>((tape::load(blocks_tried) - 1) / recorder.tape.blocks.size() + 1);
}

bool start_blocks(LapHook on_new_lap) {
  lap_hook = on_new_lap;
  blocks_tried = blocks_taken = block_holders = 0;
  held_blocks = {};
  is_block_held = reserve<uint8_t>(recorder.tape.blocks.size());
  return is_block_held != nullptr;
}

void take_first_block() {
  constexpr size_t kBlocksForEach = 3;
  if (__atomic_add_fetch(&block_holders, 1, __ATOMIC_RELAXED) * kBlocksForEach <= recorder.tape.blocks.size())
    return take_next_block();
  __atomic_sub_fetch(&block_holders, 1, __ATOMIC_RELAXED);
}

void give_up_blocks() {
  if (!has_block()) return;
  this_thread.cell = this_thread.cells_end = nullptr;
  release(held_blocks.earlier);
  release(held_blocks.present);
  held_blocks = {};
  __atomic_sub_fetch(&block_holders, 1, __ATOMIC_RELAXED);
}

void take_next_block() {
  const tape::Block* last = held_blocks.present;
  release(std::exchange(held_blocks.earlier, held_blocks.present));
  tape::Block& block = hold_oldest();
  const uint64_t time = now();
  publish_by(block, __atomic_add_fetch(&blocks_taken, 1, __ATOMIC_RELAXED), [&] {
    tape::store_relaxed(block.previous, last != nullptr ? last->number : 0);
    tape::store_relaxed(block.time, time);
    tape::store_relaxed(block.tid, static_cast<uint64_t>(thread_id()));
    tape::clear_words(&block.cells, sizeof block.cells);
  });
  // On a clock with long ticks, estimates would run ahead of the time.
  const bool is_clock_fine = last != nullptr && time - last->time >= 2 * kLeastTicks * kCells;
  const uint64_t time_ns = tape::clock_ns();
  const bool is_burst = is_clock_fine && time_ns - held_blocks.taken_ns < kBurstNs;
  held_blocks.present = &block;
  held_blocks.taken_ns = time_ns;
  this_thread.cell = block.cells.data();
  this_thread.cells_end = block.cells.data() + kCells;
  tape::store(this_thread.entry->burst_end, is_burst ? reinterpret_cast<uint64_t>(this_thread.cells_end) : 0);
}

}  // namespace ranktape::probe
