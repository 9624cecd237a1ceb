// Looks for ways in which the program may call MPI or OpenSHMEM past the recorder. The tape would lack such
// calls, so nothing may be proven from it. None of this runs for a message.
#pragma once

#include <cstdint>

namespace ranktape::preload {

// Notes in the tape what it finds among the loaded modules, and what note_lookup() has seen.
void check_for_bypasses();

// The same for a library and what was loaded after it, before dlclose() takes the evidence away.
void check_before_unloading(void* handle);

// The code at `caller` has got `function` from dlsym().
void note_lookup(const char* name, void* function, uint64_t caller);

}  // namespace ranktape::preload
