// The functions that the wrappers stand in front of.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include "tape/format/futex.h"

namespace ranktape::probe {

class RealSymbol {
 public:
  explicit constexpr RealSymbol(const char* name, const char* version = nullptr)
      : name_(name), version_(version) {}

  // Null if no loaded library has it. Signal-safe once it has been found.
  void* get() {
    void* address = tape::load(address_);
    return address != nullptr ? address : resolve();
  }

  void* if_resolved() const { return tape::load(address_); }
  bool is_resolved() const { return if_resolved() != nullptr; }

  // Libraries are never pinned, which could hide a bug in their unloading, so addresses are dropped with
  // them.
  static void forget_unloaded();

 private:
  [[gnu::noinline]] void* resolve();
  void* find_in(void* handle) const;

  const char* name_;
  const char* version_;
  void* address_ = nullptr;
  RealSymbol* next_ = nullptr;
  bool listed_ = false;
};

#define RANKTAPE_SYMBOL(...)                                            \
  ([] {                                                                 \
    static constinit ::ranktape::probe::RealSymbol symbol(__VA_ARGS__); \
    return symbol.get();                                                \
  }())

// The real function, with the type of its declaration.
#define RANKTAPE_REAL(function) reinterpret_cast<decltype(&(function))>(RANKTAPE_SYMBOL(#function))

struct LoadedModule {
  dl_phdr_info info;
  void* handle;
};

// Holds the index-th loaded module, so that it is fully relocated and cannot be unloaded. False past the
// last. The handle is null where the module has just gone.
bool hold_module(size_t index, LoadedModule& module);
void release_module(const LoadedModule& module);

// Calls `visit` for each loaded module, outside the loader's lock, until it returns false.
template <typename Visit>
void for_each_module(Visit visit) {
  LoadedModule module{};
  for (size_t index = 0; hold_module(index, module); index++) {
    if (module.handle == nullptr) continue;
    const bool go_on = visit(module);
    release_module(module);
    if (!go_on) return;
  }
}

}  // namespace ranktape::probe
