// The libraries that are loaded, and those that were.
#pragma once

#include <link.h>

#include <cstdint>
#include <string_view>

namespace ranktape::probe {

bool start_modules();

// Brings the tape up to date with the loader. Costs little where nothing has changed.
void scan_modules();

struct AddressRange {
  uint64_t low;
  uint64_t high;

  bool contains(uint64_t address) const { return address >= low && address < high; }
};

AddressRange range_of(const dl_phdr_info& module);

// The path of the library that held `address` at the last scan. Signal-safe.
std::string_view module_path_at(uint64_t address);
AddressRange module_range_at(uint64_t address);

// Whether `address` is in MPI, UCX or what they stand on. Signal-safe.
bool is_runtime_code(uint64_t address);

}  // namespace ranktape::probe
