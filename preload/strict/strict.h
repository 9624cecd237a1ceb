// The checks of --strict. With it no call gets a descriptor, so all pass through here. Unlike the rest of the
// recorder, this code locks, sends messages, and reads the program's buffers.
#pragma once

#include "preload/mpi/call.h"

namespace ranktape::preload {

// Gives the function to call in place of `real`, after the barrier that a collective begins with.
void* make_synchronous(tape::Call call, bool large_counts, void* real, const Word* arguments,
                       bool may_replace);

// Before the real function, and once that has achieved something.
void check_buffers(const MpiCall& call);
void follow_buffers(const MpiCall& call);

// How many bytes were asked of malloc() for the block that begins at `address`. Zero if that is not known.
uint64_t allocated_bytes(uint64_t address);
// Such a block may have been freed past the recorder, by libc itself or through a saved pointer to free().
bool is_still_allocated(uint64_t address);

// Copies memory of this process by a system call, which fails where a load would fault, as on a GPU's memory.
bool read_safely(uint64_t address, std::span<std::byte> to);

}  // namespace ranktape::preload
