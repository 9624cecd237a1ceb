// The sizes of the blocks that the program has got from libc's allocator.
#include <sys/uio.h>

#include <cstdlib>

#include "preload/hook/imports.h"
#include "preload/strict/strict.h"
#include "probe/tables/lock_free.h"

namespace ranktape::preload {
namespace {

constexpr size_t kAllocationBits = 16;

// A block pushes out whichever had its slot.
struct Allocation {
  uint64_t address;
  uint64_t bytes;
  uint64_t chunk_bytes;
};
constinit Allocation* allocations = nullptr;

Allocation& allocation_slot(uint64_t address) {
  return allocations[address * 0x9e3779b97f4a7c15 >> (64 - kAllocationBits)];
}

// glibc keeps a block's size, and three flags, in the word before it.
uint64_t chunk_bytes_in(uint64_t header) { return header & ~uint64_t{7}; }

void* remember(void* block, size_t bytes) {
  if (block != nullptr)
    probe::publish(allocation_slot(word(block)),
                   {word(block), bytes,
                    chunk_bytes_in(*reinterpret_cast<const uint64_t*>(word(block) - sizeof(uint64_t)))});
  return block;
}

void forget_block(uint64_t address) { probe::claim<uint64_t>(allocation_slot(address).address, address, 0); }

// A plain call could lead back here: a program that takes the address of malloc() makes its own stub that
// address.
void* malloc_hook(size_t bytes) { return remember(RANKTAPE_REAL(malloc)(bytes), bytes); }
void* calloc_hook(size_t count, size_t each) {
  return remember(RANKTAPE_REAL(calloc)(count, each), count * each);
}
void* aligned_alloc_hook(size_t alignment, size_t bytes) {
  return remember(RANKTAPE_REAL(aligned_alloc)(alignment, bytes), bytes);
}

int posix_memalign_hook(void** block, size_t alignment, size_t bytes) {
  const int error = RANKTAPE_REAL(posix_memalign)(block, alignment, bytes);
  if (error == 0) remember(*block, bytes);
  return error;
}

void* realloc_hook(void* block, size_t bytes) {
  forget_block(word(block));
  return remember(RANKTAPE_REAL(realloc)(block, bytes), bytes);
}

void free_hook(void* block) {
  forget_block(word(block));
  RANKTAPE_REAL(free)(block);
}

}  // namespace

std::span<ImportHook> allocation_hooks() {
  static constinit std::array hooks = {RANKTAPE_IMPORT_HOOK("malloc", malloc_hook),
                                       RANKTAPE_IMPORT_HOOK("calloc", calloc_hook),
                                       RANKTAPE_IMPORT_HOOK("realloc", realloc_hook),
                                       RANKTAPE_IMPORT_HOOK("free", free_hook),
                                       RANKTAPE_IMPORT_HOOK("aligned_alloc", aligned_alloc_hook),
                                       RANKTAPE_IMPORT_HOOK("posix_memalign", posix_memalign_hook)};
  if (allocations == nullptr && probe::is_strict())
    allocations = probe::reserve<Allocation>(size_t{1} << kAllocationBits);
  return allocations != nullptr ? std::span<ImportHook>(hooks) : std::span<ImportHook>();
}

bool read_safely(uint64_t address, std::span<std::byte> to) {
  const probe::KeepErrno keep_errno;
  const iovec local{to.data(), to.size()};
  const iovec remote{reinterpret_cast<void*>(address), to.size()};
  return process_vm_readv(probe::recorder.pid, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(to.size());
}

uint64_t allocated_bytes(uint64_t address) {
  const Allocation block = allocations != nullptr ? allocation_slot(address) : Allocation{};
  return block.address == address ? block.bytes : 0;
}

bool is_still_allocated(uint64_t address) {
  uint64_t header = 0;
  return read_safely(address - sizeof header, std::as_writable_bytes(std::span(&header, 1))) &&
         chunk_bytes_in(header) == allocation_slot(address).chunk_bytes;
}

}  // namespace ranktape::preload
