// Ways round the wrappers of verbs: looking functions up by hand, as NCCL does, and mlx5's own interface.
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

void note_direct_path() {
  if (probe::recorded_thread() != nullptr) probe::note_loss(tape::Loss::direct_verbs);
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

// This gives a caller the queues' memory, to write to without any call.
RANKTAPE_EXPORT int mlx5dv_init_obj(Word objects, uint64_t kinds) {
  note_direct_path();
  return VERBS_FORWARD(mlx5dv_init_obj, "MLX5_1.2", objects, kinds);
}

// The tables of such a device are not patched.
RANKTAPE_EXPORT void* mlx5dv_open_device(Word device, Word attributes) {
  void* context = VERBS_FORWARD(mlx5dv_open_device, "MLX5_1.7", device, attributes);
  if (context != nullptr) note_direct_path();
  return context;
}

}  // namespace ranktape::preload
