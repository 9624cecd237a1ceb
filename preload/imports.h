// Hooks that replace a module's imports, for functions that must not be exported.
#pragma once

#include <span>
#include <string_view>

#include "probe/real.h"

namespace ranktape::preload {

struct ImportHook {
  std::string_view name;
  void* (*replacement)();
  probe::RealSymbol real;
};

#define RANKTAPE_IMPORT_HOOK(name, function) \
  ImportHook { name, [] { return reinterpret_cast<void*>(&(function)); }, probe::RealSymbol(name) }

std::span<ImportHook> segment_hooks();
std::span<ImportHook> mpi_error_hooks(std::string_view path);
// Empty unless the library has functions that not all have.
std::span<ImportHook> newer_mpi_hooks();

// Hooks the modules that were loaded since the last call.
void hook_imports();

}  // namespace ranktape::preload
