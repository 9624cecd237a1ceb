#include "stacks/callees.h"

#include <cstring>

#include "tape/format/processor.h"

namespace ranktape::stacks {
namespace {

std::string symbol_name(Elf* elf, size_t table_index, uint64_t number) {
  Elf_Scn* table = elf_getscn(elf, table_index);
  GElf_Shdr header{};
  GElf_Sym symbol{};
  if (gelf_getshdr(table, &header) == nullptr ||
      gelf_getsym(elf_getdata(table, nullptr), static_cast<int>(number), &symbol) == nullptr)
    return "";
  const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
  return name != nullptr ? name : "";
}

std::string symbol_of_slot(Dwfl_Module* module, uint64_t slot) {
  Dwarf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(module, &bias);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_RELA) continue;
    Elf_Data* relocations = elf_getdata(section, nullptr);
    GElf_Rela one{};
    for (int i = 0; gelf_getrela(relocations, i, &one) != nullptr; i++)
      if (one.r_offset + bias == slot && tape::processor::is_import_slot(GELF_R_TYPE(one.r_info)))
        return symbol_name(elf, header.sh_link, GELF_R_SYM(one.r_info));
  }
  return "";
}

}  // namespace

uint64_t code_at(Dwfl_Module* module, uint64_t address) {
  Dwarf_Addr bias = 0;
  Elf_Scn* section = module != nullptr ? dwfl_module_address_section(module, &address, &bias) : nullptr;
  const Elf_Data* data = section != nullptr ? elf_getdata(section, nullptr) : nullptr;
  uint64_t code = 0;
  if (data != nullptr && data->d_buf != nullptr && address + sizeof code <= data->d_size)
    std::memcpy(&code, static_cast<const char*>(data->d_buf) + address, sizeof code);
  return code;
}

std::string imported_callee(Dwfl_Module* module, uint64_t return_address) {
  Dwarf_Addr bias = 0;
  GElf_Ehdr header{};
  // Only this processor's instructions are understood.
  if (gelf_getehdr(dwfl_module_getelf(module, &bias), &header) == nullptr ||
      header.e_machine != tape::processor::kMachine)
    return "";
  const uint64_t slot = tape::processor::import_slot_of_call(
      return_address, [&](uint64_t address) { return code_at(module, address); });
  return slot != 0 ? symbol_of_slot(module, slot) : "";
}

}  // namespace ranktape::stacks
