// Chooses the one file that holds all that depends on the processor.
#pragma once

#if defined(__x86_64__)
#include "tape/format/processor_x86_64.h"
#elif defined(__aarch64__)
#include "tape/format/processor_aarch64.h"
#else
#error "ranktape runs on x86-64 and AArch64. A port is one file like processor_x86_64.h."
#endif
