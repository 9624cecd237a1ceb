// Finds the functions that the wrappers stand in front of.
//
// dlsym() and dlopen() are avoided, because any call of them clears the program's pending dlerror().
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

  const char* name() const { return name_; }
  void* if_resolved() const { return tape::load(address_); }
  bool is_resolved() const { return if_resolved() != nullptr; }

  // Drops the addresses that were in libraries that have been unloaded. Pinning those libraries instead
  // could hide a bug in their unloading.
  static void forget_unloaded();

 private:
  [[gnu::noinline]] void* resolve();

  const char* name_;
  const char* version_;
  void* address_ = nullptr;
  RealSymbol* next_ = nullptr;
  uint64_t absent_at_ = 0;  // modules_ever_loaded() when it was last searched for in vain
  bool listed_ = false;
};

template <typename Function>
struct TypedSymbol {
  RealSymbol& symbol;

  Function get() const { return reinterpret_cast<Function>(symbol.get()); }
  Function if_resolved() const { return reinterpret_cast<Function>(symbol.if_resolved()); }
};

#define RANKTAPE_SYMBOL(...)                                            \
  ([] {                                                                 \
    static constinit ::ranktape::probe::RealSymbol symbol(__VA_ARGS__); \
    return symbol.get();                                                \
  }())

// The real function, with the type of its declaration.
#define RANKTAPE_REAL(function) reinterpret_cast<decltype(&(function))>(RANKTAPE_SYMBOL(#function))

// The same, as a function without state that gives a TypedSymbol.
#define RANKTAPE_REAL_SYMBOL(function)                                    \
  [] {                                                                    \
    static constinit ::ranktape::probe::RealSymbol symbol(#function);     \
    return ::ranktape::probe::TypedSymbol<decltype(&(function))>{symbol}; \
  }

// Points the recorder's own imports at libc itself, past whatever the program has put in front of it. A
// sanitizer's functions crash before it has started, and afterwards would check the recorder as if it were
// part of the program. Call this before any function of libc.
void bind_to_libc();

// The definition that the loader would bind a new import of `name` to, or null.
void* first_definition(const char* name);

// The one that a wrapper of that name goes on to, or null.
void* next_definition(const char* name, const char* version = nullptr);
// The same, but null where plugins have brought several.
void* sole_next_definition(const char* name);
// The wrapper that this library exports under that name, or null.
void* own_definition(const char* name, const char* version = nullptr);
bool is_own_code(const void* address);
bool is_of_libc(const void* address);

// Changes whenever a module is loaded.
uint64_t modules_ever_loaded();

// Visits all modules but this library, while none is half loaded and none can be unloaded.
void for_each_relocated_module(void (*visit)(const dl_phdr_info& module));

}  // namespace ranktape::probe
