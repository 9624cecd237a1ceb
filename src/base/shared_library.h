// A library that is loaded when it is first needed. Every job starts the program twice, so a library that
// only one command uses must neither slow that down nor be required for it.
#pragma once

#include <dlfcn.h>
#include <fmt/core.h>

#include "base/error.h"

namespace ranktape {

// `purpose` completes "... is needed to".
inline void load_library(const char* name, std::string_view purpose) {
  if (dlopen(name, RTLD_LAZY | RTLD_GLOBAL) == nullptr)
    throw UserError(
        fmt::format("{} is needed to {}, and cannot be loaded: {}. Install it", name, purpose, dlerror()));
}

}  // namespace ranktape

// That function of a library which has been loaded, or the recorder's wrapper of it. Null if it has none.
#define RANKTAPE_LOADED(function)                                                                      \
  ([] {                                                                                                \
    static const auto found = reinterpret_cast<decltype(&(function))>(dlsym(RTLD_DEFAULT, #function)); \
    return found;                                                                                      \
  }())
