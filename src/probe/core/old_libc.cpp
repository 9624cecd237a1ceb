// The linker sends each use of NAME to __wrap_NAME. preload/CMakeLists.txt reads the names from this file.
#include "probe/core/old_libc.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace ranktape::probe {
namespace {

// None takes more than four arguments.
using LibcCall = uintptr_t (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

// The name that the compiler uses, and that in any glibc.
#define RANKTAPE_VERSIONED_FUNCTIONS(WRAP)                   \
  WRAP(__cxa_at_quick_exit, __cxa_at_quick_exit)             \
  WRAP(__register_atfork, __register_atfork)                 \
  WRAP(gnu_get_libc_version, gnu_get_libc_version)           \
  WRAP(on_exit, on_exit)                                     \
  WRAP(dlerror, dlerror)                                     \
  WRAP(pthread_attr_getstacksize, pthread_attr_getstacksize) \
  WRAP(pthread_attr_setstacksize, pthread_attr_setstacksize) \
  WRAP(pthread_detach, pthread_detach)                       \
  WRAP(pthread_key_create, pthread_key_create)               \
  WRAP(pthread_mutex_trylock, pthread_mutex_trylock)         \
  WRAP(pthread_once, pthread_once)                           \
  WRAP(pthread_setspecific, pthread_setspecific)             \
  WRAP(pthread_sigmask, pthread_sigmask)                     \
  WRAP(__isoc23_strtol, strtol)                              \
  WRAP(__isoc23_strtoull, strtoull)

#define RANKTAPE_DEFINE(symbol, name)                                                                      \
  constinit LibcCall libc_##name = nullptr;                                                                \
  extern "C" [[gnu::used]] uintptr_t __wrap_##symbol(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) { \
    return libc_##name(a, b, c, d);                                                                        \
  }

}  // namespace

RANKTAPE_VERSIONED_FUNCTIONS(RANKTAPE_DEFINE)

void bind_versioned_functions(void* (*find_in_libc)(const char* name)) {
#define RANKTAPE_BIND(symbol, name) libc_##name = reinterpret_cast<LibcCall>(find_in_libc(#name));
  RANKTAPE_VERSIONED_FUNCTIONS(RANKTAPE_BIND)
}

// Before glibc 2.33 these were macros.
extern "C" {
int __wrap_fstatat(int directory, const char* path, void* status, int flags) {
  return static_cast<int>(syscall(SYS_newfstatat, directory, path, status, flags));
}
int __wrap_stat(const char* path, void* status) { return __wrap_fstatat(AT_FDCWD, path, status, 0); }
int __wrap_lstat(const char* path, void* status) {
  return __wrap_fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}
int __wrap_fstat(int file, void* status) { return static_cast<int>(syscall(SYS_fstat, file, status)); }
}

}  // namespace ranktape::probe
