#include "probe/core/next_function.h"

#include "probe/core/recorder.h"
#include "probe/tables/lock_free.h"
#include "probe/tables/modules.h"

extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];  // NOLINT: the linker's names

namespace ranktape::probe {
namespace {

constinit RealSymbol* resolved_symbols = nullptr;

bool is_ours(const void* address) {
  return address >= static_cast<const void*>(__ehdr_start) && address < static_cast<const void*>(_end);
}

}  // namespace

// Inlined, because RTLD_NEXT goes by its caller, and a tail call would have another.
[[gnu::always_inline]] inline void* RealSymbol::find_in(void* handle) const {
  return version_ != nullptr ? RANKTAPE_REAL(dlvsym)(handle, name_, version_) : dlsym(handle, name_);
}

void* RealSymbol::resolve() {
  const KeepErrno keep_errno;
  void* address = find_in(RTLD_NEXT);
  // RTLD_NEXT does not see what was loaded with RTLD_LOCAL, as Python loads mpi4py.
  if (address == nullptr) {
    for_each_module([&](const LoadedModule& module) {
      void* found = module.info.dlpi_name[0] != '\0' ? find_in(module.handle) : nullptr;
      if (!is_ours(found)) address = found;
      return address == nullptr;
    });
    dlerror();
  }
  if (address != nullptr && claim(listed_, false, true)) {
    do next_ = tape::load(resolved_symbols);
    while (!claim(resolved_symbols, next_, this));
  }
  tape::store(address_, address);
  return address;
}

void RealSymbol::forget_unloaded() {
  const auto has_address = [](dl_phdr_info* module, size_t, void* address) -> int {
    return range_of(*module).contains(reinterpret_cast<uint64_t>(address));
  };
  for (RealSymbol* symbol = tape::load(resolved_symbols); symbol != nullptr; symbol = symbol->next_) {
    void* address = tape::load(symbol->address_);
    if (address != nullptr && dl_iterate_phdr(has_address, address) == 0)
      tape::store(symbol->address_, nullptr);
  }
}

bool hold_module(size_t index, LoadedModule& module) {
  struct Search {
    size_t remaining;
    dl_phdr_info& info;
    Path name;
  } search{index, module.info, {}};
  const auto visit = [](dl_phdr_info* info, size_t, void* argument) {
    Search& wanted = *static_cast<Search*>(argument);
    if (wanted.remaining-- > 0) return 0;
    wanted.info = *info;
    copy_text(wanted.name, info->dlpi_name);
    return 1;
  };
  if (dl_iterate_phdr(visit, &search) == 0) return false;
  module.handle = dlopen(search.name[0] != '\0' ? search.name.data() : nullptr, RTLD_NOLOAD | RTLD_LAZY);
  link_map* map = nullptr;
  if (module.handle == nullptr) {
    dlerror();
  } else if (dlinfo(module.handle, RTLD_DI_LINKMAP, &map) != 0 || map->l_addr != module.info.dlpi_addr) {
    release_module(module);
    module.handle = nullptr;
  }
  return true;
}

void release_module(const LoadedModule& module) { RANKTAPE_REAL(dlclose)(module.handle); }

}  // namespace ranktape::probe
