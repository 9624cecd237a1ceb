// The loader stops every process whose preload imports something that its C library lacks, as in an older
// container. So wherever the recorder is built, it imports nothing that glibc 2.17 or musl does not have.
#pragma once

#include <link.h>

#pragma weak _r_debug

namespace ranktape::probe {

// Without it the recorder stays off, and its wrappers only pass calls on.
inline bool has_glibc() { return &_r_debug != nullptr; }

// For the functions that musl lacks, or that have got a new version since glibc 2.17. Call this before any of
// them.
void bind_versioned_functions(void* (*find_in_libc)(const char* name));

}  // namespace ranktape::probe
