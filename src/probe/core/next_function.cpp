#include "probe/core/next_function.h"

#include <algorithm>

#include "probe/core/dynamic_section.h"
#include "probe/core/old_libc.h"
#include "probe/core/recorder.h"
#include "probe/tables/lock_free.h"
#include "probe/tables/modules.h"

extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;  // NOLINT: the linker's name

namespace ranktape::probe {
namespace {

constinit RealSymbol* resolved_symbols = nullptr;
constinit size_t modules_at_start = 0;
// This thread holds the lock on the list of modules. dlopen() takes the loader's main lock before that one,
// so calling dlsym() now could deadlock.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool holds_module_list = false;

uint64_t own_bias() { return reinterpret_cast<uint64_t>(&__ehdr_start); }

// It sets single fields, because clearing the whole could call memset().
void describe_own_module(dl_phdr_info& own) {
  own.dlpi_addr = own_bias();
  own.dlpi_phdr = reinterpret_cast<const ElfW(Phdr)*>(own_bias() + __ehdr_start.e_phoff);
  own.dlpi_phnum = __ehdr_start.e_phnum;
}

bool is_libc(const char* name) {
  for (const char* letter = name; *letter != '\0'; letter++)
    if (*letter == '/') name = letter + 1;
  // Before glibc 2.34 it came in parts.
  return is_same_name(name, "libc.so.6") || is_same_name(name, "libpthread.so.0") ||
         is_same_name(name, "libdl.so.2");
}

struct LibcFunction {
  void* address;
  bool is_replaced;  // a module that is searched before libc defines the same name
};

LibcFunction find_in_libc(const char* name) {
  bool is_replaced = false;
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    const DynamicSection section(module->l_addr, module->l_ld);
    const ElfW(Sym)* symbol = section.find(name);
    if (symbol == nullptr || ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT) continue;
    if (is_libc(module->l_name)) return {section.address_of(*symbol), is_replaced};
    is_replaced = true;
  }
  return {};
}

struct Definitions {
  void* first;        // in any module, even this one
  void* next;         // the first after this library, or else the last before it, apart from the program's
  bool is_uncertain;  // `next` came by dlopen(), perhaps with RTLD_LOCAL, and a later module has one too
};

Definitions find_definitions(const char* name, const char* version) {
  Definitions found{};
  size_t position = 0;
  bool is_past_own = false;
  bool has_next = false;
  walk_modules([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    const ElfW(Sym)* symbol = section.find(name, version);
    const bool is_own = module.dlpi_addr == own_bias();
    is_past_own = is_past_own || is_own;
    position++;
    if (symbol == nullptr) return true;
    found.is_uncertain = has_next;
    if (has_next) return false;
    void* address = section.address_of(*symbol);
    if (found.first == nullptr) found.first = address;
    if (is_own || position == 1) return true;
    found.next = address;
    has_next = is_past_own;
    return !has_next || position > modules_at_start;
  });
  return found;
}

// The loader appends to its list, so these include the `count` modules that were loaded last.
bool is_defined_in_last(uint64_t count, const char* name, const char* version) {
  uint64_t left = 0;
  walk_modules([&](const dl_phdr_info& /*module*/) { return ++left, true; });
  return walk_modules([&](const dl_phdr_info& module) {
    const bool is_recent = left == 0 || left-- <= count;
    return !is_recent || DynamicSection(module).find(name, version) == nullptr;
  });
}

// A stand-in for MPI, as serial libraries have, lacks the profiling interface.
void* definition_in_real_mpi(const char* name) {
  void* address = nullptr;
  walk_modules([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    const ElfW(Sym)* symbol = section.find(name);
    if (symbol != nullptr && module.dlpi_addr != own_bias() && section.find("PMPI_Initialized") != nullptr)
      address = section.address_of(*symbol);
    return address == nullptr;
  });
  return address;
}

}  // namespace

void bind_to_libc() {
  if (modules_at_start != 0) return;
  if (!has_glibc()) {
    modules_at_start = SIZE_MAX;
    return bind_versioned_functions([](const char* name) { return next_definition(name); });
  }
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next)
    modules_at_start++;
  dl_phdr_info own;
  describe_own_module(own);
  DynamicSection(own).for_each_import([&](const char* name, void*& slot) {
    // A process can have only one heap.
    if (is_same_name(name, "malloc") || is_same_name(name, "free")) return;
    if (const LibcFunction function = find_in_libc(name); function.is_replaced)
      replace_import(own, slot, function.address);
  });
  bind_versioned_functions([](const char* name) { return find_in_libc(name).address; });
}

void* RealSymbol::resolve() {
  bind_to_libc();  // a wrapper can be called before the library's constructor
  const KeepErrno keep_errno;
  const uint64_t loaded = modules_ever_loaded();
  const uint64_t absent_at = tape::load(absent_at_);
  if (absent_at != 0 && loaded == absent_at) return nullptr;
  if (absent_at != 0 && !is_defined_in_last(loaded - absent_at, name_, version_) &&
      modules_ever_loaded() == loaded)
    return tape::store(absent_at_, loaded), nullptr;
  const Definitions found = find_definitions(name_, version_);
  void* address = found.next;
  if (found.is_uncertain && version_ == nullptr && !holds_module_list) {
    // Only the loader knows which of them are in the global scope, and those come first.
    void* global = dlsym(RTLD_NEXT, name_);
    if (global == nullptr) global = definition_in_real_mpi(name_);
    if (global != nullptr) address = global;
    dlerror();
  }
  if (address != nullptr && claim(listed_, false, true)) {
    do next_ = tape::load(resolved_symbols);
    while (!claim(resolved_symbols, next_, this));
  }
  tape::store(absent_at_, address == nullptr ? loaded : 0);
  tape::store(address_, address);
  return address;
}

void RealSymbol::forget_unloaded() {
  // The symbols are in a few modules, and finding the module of an address takes long.
  std::array<AddressRange, 8> loaded{};
  size_t found = 0;
  for (RealSymbol* symbol = tape::load(resolved_symbols); symbol != nullptr; symbol = symbol->next_) {
    const auto address = reinterpret_cast<uint64_t>(tape::load(symbol->address_));
    if (address == 0 ||
        std::ranges::any_of(loaded, [&](const AddressRange& one) { return one.contains(address); }))
      continue;
    if (!with_module_at(
            address, [&](const dl_phdr_info& module) { loaded[found++ % loaded.size()] = range_of(module); }))
      tape::store(symbol->address_, nullptr);
  }
}

void* first_definition(const char* name) { return find_definitions(name, nullptr).first; }

void* next_definition(const char* name, const char* version) { return find_definitions(name, version).next; }

void* sole_next_definition(const char* name) {
  const Definitions found = find_definitions(name, nullptr);
  return found.is_uncertain ? nullptr : found.next;
}

void* own_definition(const char* name, const char* version) {
  dl_phdr_info own;
  describe_own_module(own);
  const DynamicSection section(own);
  const ElfW(Sym)* symbol = section.find(name, version);
  return symbol != nullptr ? section.address_of(*symbol) : nullptr;
}

bool is_of_libc(const void* address) {
  bool found = false;
  with_module_at(reinterpret_cast<uint64_t>(address),
                 [&](const dl_phdr_info& module) { found = is_libc(module.dlpi_name); });
  return found;
}

bool is_own_code(const void* address) {
  dl_phdr_info own;
  describe_own_module(own);
  return range_of(own).contains(reinterpret_cast<uint64_t>(address));
}

uint64_t modules_ever_loaded() {
  uint64_t count = 0;
  walk_modules([&](const dl_phdr_info& module) { return count = module.dlpi_adds, false; });
  return count;
}

void for_each_relocated_module(void (*visit)(const dl_phdr_info& module)) {
  for (bool is_settled = false; !is_settled;) {
    const uint64_t loaded = modules_ever_loaded();
    // dladdr() waits until no other thread is inside dlopen(), and does not touch dlerror().
    Dl_info ignored;
    dladdr(&__ehdr_start, &ignored);
    holds_module_list = true;
    walk_modules([&](const dl_phdr_info& module) {
      is_settled = module.dlpi_adds == loaded;
      if (is_settled && module.dlpi_addr != own_bias()) visit(module);
      return is_settled;
    });
    holds_module_list = false;
  }
}

}  // namespace ranktape::probe
