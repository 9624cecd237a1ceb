// Chooses the one file that holds what depends on the processor.
#pragma once

#if defined(__x86_64__)
#include "tape/format/processor_x86_64.h"
#elif defined(__aarch64__)
#include "tape/format/processor_aarch64.h"
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
#include "tape/format/processor_ppc64le.h"
#else
#error "ranktape runs on x86-64, AArch64 and little-endian POWER. See docs/portability.md."
#endif
