// What a loaded module defines and imports, read from its dynamic section.
//
// Unlike dlsym(), this leaves the program's pending dlerror() alone. It also calls nothing that a
// sanitizer replaces, not even strcmp(), because bind_to_libc() uses it before the sanitizer has started.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

#include "tape/format/processor.h"

namespace ranktape::probe {

class DynamicSection {
 public:
  // `bias` is what the loader has added to the module's addresses. `entries` may be null.
  DynamicSection(uint64_t bias, const ElfW(Dyn) * entries);
  explicit DynamicSection(const dl_phdr_info& module);

  // Null unless the module itself defines `name`. Without a `version`, it is the default one.
  const ElfW(Sym) * find(const char* name, const char* version = nullptr) const;

  // For an indirect function, such as memcpy(), this is the implementation that suits the processor.
  void* address_of(const ElfW(Sym) & symbol) const;

  // Calls `visit` with the name of each import, and the slot in which the loader puts its address.
  template <typename Visit>
  void for_each_import(Visit visit) const {
    for (const Relocations* relocations : {&data_, &calls_})
      for (const ElfW(Rela) & relocation : *relocations)
        if (tape::processor::is_import_slot(ELF64_R_TYPE(relocation.r_info)))
          visit(names_ + symbols_[ELF64_R_SYM(relocation.r_info)].st_name,
                *reinterpret_cast<void**>(bias_ + relocation.r_offset));
  }

  // The same for the imports whose address the module takes, with their symbols.
  template <typename Visit>
  void for_each_address(Visit visit) const {
    for (const ElfW(Rela) & relocation : data_) {
      const ElfW(Sym)& symbol = symbols_[ELF64_R_SYM(relocation.r_info)];
      if (tape::processor::is_import_slot(ELF64_R_TYPE(relocation.r_info)))
        visit(names_ + symbol.st_name, symbol, *reinterpret_cast<void**>(bias_ + relocation.r_offset));
    }
  }

  // Calls `visit` with the name and the present address of each function that the module imports. Unlike
  // for_each_import(), this includes the pointers to functions among its data.
  template <typename Visit>
  void for_each_reference(Visit visit) const {
    for (const Relocations* relocations : {&data_, &calls_})
      for (const ElfW(Rela) & relocation : *relocations) {
        if (ELF64_R_SYM(relocation.r_info) == 0) continue;
        const ElfW(Sym)& symbol = symbols_[ELF64_R_SYM(relocation.r_info)];
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC && ELF64_ST_TYPE(symbol.st_info) != STT_NOTYPE)
          continue;
        uint64_t address = 0;
        __builtin_memcpy(&address, reinterpret_cast<const void*>(bias_ + relocation.r_offset),
                         sizeof address);
        visit(names_ + symbol.st_name, address);
      }
  }

 private:
  using Relocations = std::span<const ElfW(Rela)>;

  bool is_definition(uint32_t index, const char* name, const char* version) const;
  uint32_t find_by_gnu_hash(const char* name, const char* version) const;
  uint32_t find_by_sysv_hash(const char* name, const char* version) const;

  uint64_t bias_;
  const ElfW(Sym) * symbols_ = nullptr;
  const char* names_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
  const ElfW(Versym) * versions_ = nullptr;
  const char* version_definitions_ = nullptr;
  Relocations data_;
  Relocations calls_;
};

// strcmp() == 0, without libc.
bool is_same_name(const char* one, const char* other);

// Writes to an import's slot, also where the loader has made it read-only.
void replace_import(const dl_phdr_info& module, void*& slot, void* replacement);

}  // namespace ranktape::probe
