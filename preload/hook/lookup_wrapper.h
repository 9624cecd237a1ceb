// dlsym() and dlvsym() go by their caller, so their wrappers have to reach them by a jump.
#pragma once

#include "preload/hook/interpose.h"

namespace ranktape::preload {

using LookUp = void* (*)(void* handle, const char* name, const char* version);

struct LookupDecision {
  void* answer;
  LookUp real;  // unless it is null, the wrapper jumps here instead of answering
};

}  // namespace ranktape::preload

// Exports `symbol`. The body that follows gives a LookupDecision.
#define RANKTAPE_LOOKUP_WRAPPER(symbol)                                                                \
  extern "C" [[gnu::used]] LookupDecision decide_##symbol(void*, const char*, const char*, uint64_t);  \
  RANKTAPE_JUMPING_WRAPPER(symbol)                                                                     \
  LookupDecision decide_##symbol(void* handle, const char* name, [[maybe_unused]] const char* version, \
                                 [[maybe_unused]] uint64_t caller)

#if defined(__powerpc64__)
// Compilers never jump to another module here. It is safe, because every caller restores its own r2.
#define RANKTAPE_JUMPING_WRAPPER(symbol)                                                          \
  asm(".pushsection .text; .p2align 4; .globl " #symbol "; .type " #symbol ", @function;" #symbol \
      ": .cfi_startproc; addis 2, 12, .TOC.-" #symbol "@ha; addi 2, 2, .TOC.-" #symbol            \
      "@l;"                                                                                       \
      ".localentry " #symbol ", .-" #symbol                                                       \
      ";"                                                                                         \
      "mflr 6; std 6, 16(1); stdu 1, -64(1); .cfi_def_cfa_offset 64; .cfi_offset 65, 16;"         \
      "std 3, 32(1); std 4, 40(1); std 5, 48(1); bl decide_" #symbol                              \
      "; nop;"                                                                                    \
      "addi 1, 1, 64; .cfi_def_cfa_offset 0; ld 0, 16(1); mtlr 0; .cfi_restore 65;"               \
      "mr. 12, 4; beqlr; mtctr 12; ld 3, -32(1); ld 4, -24(1); ld 5, -16(1); bctr;"               \
      ".cfi_endproc; .size " #symbol ", .-" #symbol "; .popsection");
#else
// The build has each file that uses this optimized.
#define RANKTAPE_JUMPING_WRAPPER(symbol)                                                      \
  RANKTAPE_EXPORT void* wrapped_##symbol(void*, const char*, const char*) asm(#symbol);       \
  void* wrapped_##symbol(void* handle, const char* name, const char* version) {               \
    const LookupDecision decision = decide_##symbol(handle, name, version, RANKTAPE_CALLER);  \
    return decision.real != nullptr ? decision.real(handle, name, version) : decision.answer; \
  }
#endif
