#pragma once

#include <elf.h>

#include <cstddef>

// getauxval(), under the name that no sanitizer replaces. Only glibc has it.
extern "C" [[gnu::weak, gnu::visibility("default")]] unsigned long __getauxval(unsigned long type);

namespace ranktape {

// Signal-safe, and usable before libc has started.
inline size_t page_bytes() { return __getauxval(AT_PAGESZ); }

}  // namespace ranktape
