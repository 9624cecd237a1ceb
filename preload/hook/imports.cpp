#include "preload/hook/imports.h"

#include <pthread.h>
#include <sys/mman.h>

#include "probe/core/recorder.h"
#include "probe/tables/modules.h"
#include "tape/format/variables.h"

namespace ranktape::preload {
namespace {

using Relocations = std::span<const ElfW(Rela)>;

struct Imports {
  const ElfW(Sym) * symbols = nullptr;
  const char* names = nullptr;
  Relocations data;
  Relocations calls;
  probe::AddressRange read_only{};
};

Imports find_imports(const dl_phdr_info& module) {
  Imports imports;
  const ElfW(Dyn)* entry = nullptr;
  for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    const uint64_t address = module.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_DYNAMIC && (segment.p_flags & PF_W) != 0)
      entry = reinterpret_cast<const ElfW(Dyn)*>(address);
    if (segment.p_type == PT_GNU_RELRO)
      imports.read_only = {address / tape::kPage * tape::kPage,
                           (address + segment.p_memsz) / tape::kPage * tape::kPage};
  }
  // The loader has made the addresses in a writable dynamic section absolute.
  std::array<uint64_t, DT_NUM> values{};
  for (; entry != nullptr && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag < DT_NUM) values[static_cast<size_t>(entry->d_tag)] = entry->d_un.d_val;
  imports.symbols = reinterpret_cast<const ElfW(Sym)*>(values[DT_SYMTAB]);
  imports.names = reinterpret_cast<const char*>(values[DT_STRTAB]);
  imports.data = {reinterpret_cast<const ElfW(Rela)*>(values[DT_RELA]),
                  values[DT_RELASZ] / sizeof(ElfW(Rela))};
  imports.calls = {reinterpret_cast<const ElfW(Rela)*>(values[DT_JMPREL]),
                   values[DT_PLTRELSZ] / sizeof(ElfW(Rela))};
  return imports;
}

// A slot that someone else has hooked, or would be bound to someone else's function, is left alone.
bool leads_to_real(void* target, ImportHook& hook, const dl_phdr_info& module) {
  void* real = hook.real.get();
  if (real == nullptr || target == real) return real != nullptr;
  if (!probe::range_of(module).contains(reinterpret_cast<uint64_t>(target))) return false;
  void* global = dlsym(dlopen(nullptr, RTLD_LAZY), hook.name.data());
  dlerror();
  return global == nullptr || global == real;
}

void replace(void*& slot, void* replacement, const Imports& imports) {
  const uint64_t page = reinterpret_cast<uint64_t>(&slot) / tape::kPage * tape::kPage;
  const bool is_protected = imports.read_only.contains(page);
  if (is_protected && mprotect(reinterpret_cast<void*>(page), tape::kPage, PROT_READ | PROT_WRITE) != 0)
    return;
  tape::store(slot, replacement);
  if (is_protected) mprotect(reinterpret_cast<void*>(page), tape::kPage, PROT_READ);
}

template <typename Visit>
void for_each_import(const dl_phdr_info& module, Visit visit) {
  const Imports imports = find_imports(module);
  for (const Relocations relocations : {imports.data, imports.calls})
    for (const ElfW(Rela) & relocation : relocations)
      if (tape::processor::is_import_slot(ELF64_R_TYPE(relocation.r_info)))
        visit(imports.names + imports.symbols[ELF64_R_SYM(relocation.r_info)].st_name,
              *reinterpret_cast<void**>(module.dlpi_addr + relocation.r_offset), imports);
}

template <typename Find>
void apply(const dl_phdr_info& module, Find hook_for) {
  for_each_import(module, [&](std::string_view name, void*& slot, const Imports& imports) {
    ImportHook* hook = hook_for(name);
    if (hook != nullptr && leads_to_real(slot, *hook, module)) replace(slot, hook->replacement(), imports);
  });
}

ImportHook* find_hook(std::string_view name, std::span<const std::span<ImportHook>> tables) {
  for (const std::span<ImportHook> hooks : tables)
    for (ImportHook& hook : hooks)
      if (hook.name == name) return &hook;
  return nullptr;
}

void hook_module(const dl_phdr_info& module, std::span<ImportHook> newer) {
  const std::string_view path = module.dlpi_name;
  // UCM maps memory on behalf of the program, under locks of its own.
  if (path.find("/libucm") != std::string_view::npos) return;
  const bool is_runtime = tape::is_runtime_library(path);
  const std::array of_runtime = {segment_hooks(), mpi_error_hooks(path), limit_hooks(path), pmix_hooks()};
  apply(module, [&](std::string_view name) {
    // That table is long, and a job imports tens of thousands of names.
    const bool is_mpi = name.starts_with("MPI_") || name.starts_with("PMPI_");
    if (ImportHook* hook = is_mpi ? find_hook(name, {&newer, 1}) : nullptr) return hook;
    return is_runtime ? find_hook(name, of_runtime) : shmem_hook(name);
  });
}

uint64_t modules_ever_loaded() {
  uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* result) {
        *static_cast<uint64_t*>(result) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

}  // namespace

void hook_everywhere(std::string_view name, void* real, void* replacement) {
  auto hook = [&](const dl_phdr_info& module) {
    const probe::AddressRange range = probe::range_of(module);
    if (real == nullptr || range.contains(reinterpret_cast<uint64_t>(replacement)) ||
        range.contains(reinterpret_cast<uint64_t>(real)))
      return;
    for_each_import(module, [&](const char* imported, void*& slot, const Imports& imports) {
      if (name == imported && (slot == real || range.contains(reinterpret_cast<uint64_t>(slot))))
        replace(slot, replacement, imports);
    });
  };
  dl_iterate_phdr([](dl_phdr_info* module, size_t,
                     void* visit) { return (*static_cast<decltype(hook)*>(visit))(*module), 0; },
                  &hook);
}

void hook_imports() {
  static constinit uint64_t hooked_up_to = 0;
  static constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  const probe::KeepErrno keep_errno;
  // Waiting could deadlock with a thread that holds the loader's lock, and the other thread does the work.
  if (!probe::is_on() || pthread_mutex_trylock(&mutex) != 0) return;
  if (const uint64_t loaded = modules_ever_loaded(); loaded != hooked_up_to) {
    hooked_up_to = loaded;
    probe::scan_modules();
    const std::span<ImportHook> newer = newer_mpi_hooks();
    probe::for_each_module([&](const probe::LoadedModule& module) {
      if (!probe::range_of(module.info).contains(reinterpret_cast<uint64_t>(&hook_imports)))
        hook_module(module.info, newer);
      return true;
    });
  }
  pthread_mutex_unlock(&mutex);
}

}  // namespace ranktape::preload
