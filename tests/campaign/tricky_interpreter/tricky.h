// The interpreter of tricky.py's programs. A call's name may have options, as in "Slow:poll". If it ends in a
// brace, the lines up to the matching "}" are its block, which runs in a callback or on another thread.
#pragma once

#include <string.h>

#include "../calls.h"

static inline int has(const Call* call, const char* option) {
  const char* options = strchr(call->name, ':');
  return options && strstr(options, option);
}

void run_block(const Call* opener);

// Each returns 0 if it does not know the call.
int try_callback(const Call* call);
int try_error(const Call* call);
int try_intercommunicator(const Call* call);
int try_slow(const Call* call);
int try_thread(const Call* call);

// Starts worker 0, for a script that is not known yet.
void spawn_first_worker(void);

// From exception.cpp.
void throw_exception(void);
int catches_exception(void (*function)(const void*), const void* argument);
