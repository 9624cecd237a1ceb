// Hooks that replace a module's imports, for functions that must not be exported.
#pragma once

#include <link.h>

#include <span>
#include <string_view>

#include "probe/core/next_function.h"

namespace ranktape::preload {

struct ImportHook {
  std::string_view name;
  void* (*replacement)();
  probe::RealSymbol real;
};

#define RANKTAPE_IMPORT_HOOK(name, function)                                           \
  ImportHook {                                                                         \
    name, [] { return reinterpret_cast<void*>(&(function)); }, probe::RealSymbol(name) \
  }

// A slot that someone else has hooked, or would be bound to someone else's function, is left alone.
bool leads_to_real(void* target, ImportHook& hook, const dl_phdr_info& module);

// Null unless the name means libc's function. A program may have a `wait` or a `select` of its own.
ImportHook* find_libc_hook(std::string_view name, std::span<ImportHook> hooks);

std::span<ImportHook> segment_hooks();
std::span<ImportHook> attribute_hooks();
std::span<ImportHook> mpi_error_hooks(std::string_view path);
// Empty unless the library has functions that not all have.
std::span<ImportHook> newer_mpi_hooks();
// The others are hooked when MPI starts, and this one may be what starts it.
void hook_session_start(const dl_phdr_info& module);

std::span<ImportHook> system_call_hooks();
std::span<ImportHook> message_hooks(std::string_view path);
std::span<ImportHook> fabric_log_hooks();
std::span<ImportHook> child_hooks();
// Empty without --strict.
std::span<ImportHook> allocation_hooks();
std::span<ImportHook> pmix_hooks();
// Null unless `name` is a recorded function of OpenSHMEM.
ImportHook* shmem_hook(std::string_view name);

// Records that `function` has just failed, if errno says that something ran out. Says whether it does.
bool note_exhaustion(std::string_view function, uint64_t bytes, uint64_t caller);
// Records that `function` has just failed for any reason, as errno has it.
void note_system_failure(const char* function, uint64_t bytes, uint64_t caller);

// Records what the MPI library is about to print.
void note_library_message(std::string_view text, uint64_t caller);
// Records the end of the rank, if that is the message of a fatal error handler.
void note_mpich_abort(std::string_view printed);

// Hooks one function in the modules that are loaded now. It may be called before libc has started.
void hook_everywhere(std::string_view name, void* real, void* replacement);

// Hooks the modules that were loaded since the last call.
void hook_imports();

}  // namespace ranktape::preload
