// Undoes bindings to the recorder's exports that would not exist without the recorder.
#pragma once

#include <string_view>

namespace ranktape::preload {

bool is_of_wrapped_library(std::string_view name);
// Whether the recorder exports the name, and no other module has it.
bool is_only_a_wrapper(const char* name);

// For the modules that the process began with.
void mend_bindings_at_start();
// For a library from dlopen() and what came with it. Their constructors have run by now.
void mend_bindings_of(void* handle, void* (*look_up)(void*, const char*));
// After dlclose(), since a plugin may come back to the same place.
void forget_mended_plugins();

}  // namespace ranktape::preload
