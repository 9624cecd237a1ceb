// Functions of verbs and libfabric that are looked up by their version, as NCCL does.
#include <dlfcn.h>

#include "preload/hook/lookup_wrapper.h"
#include "preload/verbs/verbs.h"

namespace ranktape::preload {
namespace {

LookUp real_lookup() { return reinterpret_cast<LookUp>(RANKTAPE_SYMBOL("dlvsym")); }

[[gnu::noinline]] void* wrapper_or_real(void* handle, const char* name, const char* version) {
  void* real = real_lookup()(handle, name, version);
  if (real == nullptr) return nullptr;
  const probe::KeepErrno keep_errno;
  void* wrapper = probe::own_definition(name, version);
  return wrapper != nullptr && probe::next_definition(name, version) == real ? wrapper : real;
}

}  // namespace

RANKTAPE_LOOKUP_WRAPPER(dlvsym) {
  const std::string_view wanted = name;
  if (handle != RTLD_NEXT && handle != RTLD_DEFAULT &&
      (wanted.starts_with("ibv_") || wanted.starts_with("rdma_") || wanted.starts_with("mlx5dv_") ||
       wanted.starts_with("fi_")))
    return {wrapper_or_real(handle, name, version), nullptr};
  return {nullptr, real_lookup()};
}

}  // namespace ranktape::preload
