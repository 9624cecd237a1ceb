// libranktape.so: thin wrappers that tell src/probe what a process does. probe/core/recorder.h has the rules.
//
// A wrapper whose real function does not exist returns an error. Nothing that maps or unmaps memory is ever
// exported: UCX and Open MPI would patch the wrapper instead of libc, and miss the unmaps inside free().
#pragma once

#include <cstdint>

#define RANKTAPE_EXPORT extern "C" [[gnu::visibility("default")]]
#define RANKTAPE_CALLER reinterpret_cast<uint64_t>(__builtin_return_address(0))
#define RANKTAPE_FRAME reinterpret_cast<uint64_t>(__builtin_dwarf_cfa())

// Has the loader call `function` with the arguments of main. The attribute `constructor` would lose them
// under link-time optimization, which merges such functions into one that takes none.
#define RANKTAPE_ON_LOAD(function) \
  [[gnu::used, gnu::section(".init_array")]] void (*function##_entry)(int, char**, char**) = function

namespace ranktape::preload {

// Any integer, pointer or handle argument.
using Word = uintptr_t;

// Where a wrapper was called from.
struct Caller {
  uint64_t site;
  uint64_t frame;  // the caller's stack pointer
};

inline uint64_t word(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

}  // namespace ranktape::preload
