// Functions of verbs and libfabric that are looked up by their version, as NCCL does.
#include <dlfcn.h>

#include "preload/verbs/verbs.h"

namespace ranktape::preload {
namespace {

using Lookup = void* (*)(void*, const char*, const char*);

Lookup real_lookup() { return reinterpret_cast<Lookup>(RANKTAPE_SYMBOL("dlvsym")); }

[[gnu::noinline]] void* wrapper_or_real(void* handle, const char* name, const char* version) {
  void* real = real_lookup()(handle, name, version);
  if (real == nullptr) return nullptr;
  const probe::KeepErrno keep_errno;
  void* wrapper = probe::own_definition(name, version);
  return wrapper != nullptr && probe::next_definition(name, version) == real ? wrapper : real;
}

}  // namespace

// The real one goes by its caller, so it is reached by a tail call. The build has this file optimized.
RANKTAPE_EXPORT void* wrapped_dlvsym(void* handle, const char* name, const char* version) asm("dlvsym");
void* wrapped_dlvsym(void* handle, const char* name, const char* version) {
  const std::string_view wanted = name;
  if (handle != RTLD_NEXT && handle != RTLD_DEFAULT &&
      (wanted.starts_with("ibv_") || wanted.starts_with("rdma_") || wanted.starts_with("mlx5dv_") ||
       wanted.starts_with("fi_")))
    return wrapper_or_real(handle, name, version);
  return real_lookup()(handle, name, version);
}

}  // namespace ranktape::preload
