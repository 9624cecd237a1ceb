#include "probe/core/dynamic_section.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/page_size.h"
#include "tape/format/futex.h"

namespace ranktape::probe {
namespace {

constexpr ElfW(Versym) kNotDefaultVersion = 0x8000;

const ElfW(Phdr) * find_segment(const dl_phdr_info& module, uint32_t type) {
  for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum))
    if (segment.p_type == type) return &segment;
  return nullptr;
}

const ElfW(Dyn) * dynamic_entries(const dl_phdr_info& module) {
  const ElfW(Phdr)* segment = find_segment(module, PT_DYNAMIC);
  return reinterpret_cast<const ElfW(Dyn)*>(segment != nullptr ? module.dlpi_addr + segment->p_vaddr : 0);
}

}  // namespace

DynamicSection::DynamicSection(const dl_phdr_info& module)
    : DynamicSection(module.dlpi_addr, dynamic_entries(module)) {}

DynamicSection::DynamicSection(uint64_t bias, const ElfW(Dyn) * entries) : bias_(bias) {
  const ElfW(Rela)* data = nullptr;
  const ElfW(Rela)* calls = nullptr;
  size_t data_bytes = 0;
  size_t call_bytes = 0;
  size_t relative = 0;
  for (const ElfW(Dyn)* entry = entries; entry != nullptr && entry->d_tag != DT_NULL; entry++) {
    // The loader adds the bias to most of these addresses, but not to all, and to none in the vDSO.
    const uint64_t value = entry->d_un.d_val;
    const void* address = reinterpret_cast<const void*>(value < bias ? value + bias : value);
    switch (entry->d_tag) {
      case DT_SYMTAB: symbols_ = static_cast<const ElfW(Sym)*>(address); break;
      case DT_STRTAB: names_ = static_cast<const char*>(address); break;
      case DT_GNU_HASH: gnu_hash_ = static_cast<const uint32_t*>(address); break;
      case DT_HASH: sysv_hash_ = static_cast<const uint32_t*>(address); break;
      case DT_VERSYM: versions_ = static_cast<const ElfW(Versym)*>(address); break;
      case DT_VERDEF: version_definitions_ = static_cast<const char*>(address); break;
      case DT_RELA: data = static_cast<const ElfW(Rela)*>(address); break;
      case DT_RELASZ: data_bytes = value; break;
      case DT_RELACOUNT: relative = value; break;
      case DT_JMPREL: calls = static_cast<const ElfW(Rela)*>(address); break;
      case DT_PLTRELSZ: call_bytes = value; break;
      default: break;
    }
  }
  // Most relocations name no symbol, and the linker puts those first.
  data_ = Relocations(data, data_bytes / sizeof(ElfW(Rela))).subspan(relative);
  calls_ = {calls, call_bytes / sizeof(ElfW(Rela))};
}

bool DynamicSection::is_definition(uint32_t index, const char* name, const char* version) const {
  if (symbols_[index].st_shndx == SHN_UNDEF || !is_same_name(names_ + symbols_[index].st_name, name))
    return false;
  if (versions_ == nullptr) return true;
  if (version == nullptr) return (versions_[index] & kNotDefaultVersion) == 0;
  for (const char* at = version_definitions_; at != nullptr;) {
    const auto& definition = *reinterpret_cast<const ElfW(Verdef)*>(at);
    if (definition.vd_ndx == (versions_[index] & ~kNotDefaultVersion))
      return is_same_name(names_ + reinterpret_cast<const ElfW(Verdaux)*>(at + definition.vd_aux)->vda_name,
                          version);
    at = definition.vd_next != 0 ? at + definition.vd_next : nullptr;
  }
  return false;
}

// The table has four words of header, a Bloom filter, the buckets, and a hash for each symbol from `first`
// on. The lowest bit of a hash marks the last symbol of its bucket.
uint32_t DynamicSection::find_by_gnu_hash(const char* name, const char* version) const {
  uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; letter++)
    hash = hash * 33 + static_cast<unsigned char>(*letter);
  const uint32_t bucket_count = gnu_hash_[0];
  const uint32_t first = gnu_hash_[1];
  const uint32_t* buckets = gnu_hash_ + 4 + gnu_hash_[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
  const uint32_t* hashes = buckets + bucket_count;
  for (uint32_t index = bucket_count != 0 ? buckets[hash % bucket_count] : 0; index != 0; index++) {
    if ((hashes[index - first] | 1) == (hash | 1) && is_definition(index, name, version)) return index;
    if ((hashes[index - first] & 1) != 0) break;
  }
  return 0;
}

// The table has two words of header, the buckets, and for each symbol the next one in its bucket.
uint32_t DynamicSection::find_by_sysv_hash(const char* name, const char* version) const {
  uint32_t hash = 0;
  for (const char* letter = name; *letter != '\0'; letter++) {
    hash = (hash << 4) + static_cast<unsigned char>(*letter);
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  const uint32_t bucket_count = sysv_hash_[0];
  const uint32_t* buckets = sysv_hash_ + 2;
  uint32_t index = bucket_count != 0 ? buckets[hash % bucket_count] : 0;
  while (index != 0 && !is_definition(index, name, version)) index = buckets[bucket_count + index];
  return index;
}

const ElfW(Sym) * DynamicSection::find(const char* name, const char* version) const {
  uint32_t index = 0;
  if (gnu_hash_ != nullptr) {
    index = find_by_gnu_hash(name, version);
  } else if (sysv_hash_ != nullptr) {
    index = find_by_sysv_hash(name, version);
  }
  return index != 0 ? &symbols_[index] : nullptr;
}

void* DynamicSection::address_of(const ElfW(Sym) & symbol) const {
  const uint64_t address = bias_ + symbol.st_value;
  if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC) return reinterpret_cast<void*>(address);
  return reinterpret_cast<void* (*)(uint64_t)>(address)(__getauxval(AT_HWCAP));
}

bool is_same_name(const char* one, const char* other) {
  for (; *one == *other; one++, other++)
    if (*one == '\0') return true;
  return false;
}

void replace_import(const dl_phdr_info& module, void*& slot, void* replacement) {
  const auto page_of = [](uint64_t address) { return address / page_bytes() * page_bytes(); };
  const uint64_t page = page_of(reinterpret_cast<uint64_t>(&slot));
  const ElfW(Phdr)* read_only = find_segment(module, PT_GNU_RELRO);
  const bool is_protected = read_only != nullptr && page >= page_of(module.dlpi_addr + read_only->p_vaddr) &&
                            page < page_of(module.dlpi_addr + read_only->p_vaddr + read_only->p_memsz);
  if (is_protected && syscall(SYS_mprotect, page, page_bytes(), PROT_READ | PROT_WRITE) != 0) return;
  tape::store(slot, replacement);
  if (is_protected) syscall(SYS_mprotect, page, page_bytes(), PROT_READ);
}

}  // namespace ranktape::probe
