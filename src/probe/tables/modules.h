// The libraries that are loaded, and those that were.
#pragma once

#include <link.h>

#include <cstdint>
#include <string_view>

namespace ranktape::probe {

bool start_modules();

// Brings the tape up to date with the loader. Costs little where nothing has changed.
void scan_modules();
// The same, but only if `address` is in no library that the tape has.
void scan_modules_for(uint64_t address);

// A word that is zero whenever the module has been loaded anew, for use during walk_modules(). Null if the
// last scan did not find the module, or is out of date.
uint64_t* mark_of(const dl_phdr_info& module);

struct AddressRange {
  uint64_t low;
  uint64_t high;

  bool contains(uint64_t address) const { return address >= low && address < high; }
};

AddressRange range_of(const dl_phdr_info& module);

// Calls `visit` for each loaded module, the program first, until it returns false. Says whether it did.
// The loader's list is locked meanwhile, so `visit` must not call dlopen() or dlsym().
template <typename Visit>
bool walk_modules(Visit visit) {
  const auto step = [](dl_phdr_info* module, size_t, void* argument) {
    return (*static_cast<Visit*>(argument))(*module) ? 0 : 1;
  };
  return dl_iterate_phdr(step, &visit) != 0;
}

// Calls `use` with the module that holds `address`, as walk_modules() would. Says whether there is one.
template <typename Use>
bool with_module_at(uint64_t address, Use use) {
  return walk_modules([&](const dl_phdr_info& module) {
    const bool is_here = range_of(module).contains(address);
    if (is_here) use(module);
    return !is_here;
  });
}

inline AddressRange program_range() {
  AddressRange range{};
  walk_modules([&](const dl_phdr_info& first) { return range = range_of(first), false; });
  return range;
}

// The path of the library that held `address` at the last scan. Signal-safe.
std::string_view module_path_at(uint64_t address);
AddressRange module_range_at(uint64_t address);

// Whether `address` was in the code or the read-only data of a module at the last scan. Signal-safe.
bool is_constant_of_module(uint64_t address);

// Whether `address` was in MPI, UCX or a library below them at the last scan. The bindings for Fortran and
// C++ do not count, because they only pass on what the program asks. Signal-safe.
bool is_runtime_code(uint64_t address);

}  // namespace ranktape::probe
