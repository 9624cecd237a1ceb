// dlsym() and dladdr() answer as they would without the recorder, except that a function which is looked up
// in its own library, as ctypes and cffi do, is given with its wrapper.
#include <optional>

#include "preload/hook/bypasses.h"
#include "preload/hook/imports.h"
#include "preload/hook/lookup_wrapper.h"
#include "preload/ofi/exports.h"
#include "preload/os/bindings.h"
#include "probe/core/dynamic_section.h"
#include "probe/core/next_function.h"
#include "probe/core/recorder.h"
#include "probe/tables/modules.h"

namespace ranktape::preload {
namespace {

using LookUpName = void* (*)(void*, const char*);

LookUpName real_dlsym() { return reinterpret_cast<LookUpName>(RANKTAPE_SYMBOL("dlsym")); }

bool is_in_program(uint64_t address) {
  bool is_program = false;
  probe::with_module_at(address,
                        [&](const dl_phdr_info& module) { is_program = module.dlpi_name[0] == '\0'; });
  return is_program;
}

// A library that a plugin has loaded for itself is not in the program's scope.
bool is_out_of_scope(void* handle, const char* name, uint64_t caller) {
  const bool is_global = handle == RTLD_DEFAULT || handle == RTLD_NEXT
                             ? is_in_program(caller)
                             : static_cast<const link_map*>(handle)->l_prev == nullptr;
  return is_global && probe::is_own_code(probe::first_definition(name)) &&
         real_dlsym()(RTLD_NEXT, name) == nullptr;
}

// What RTLD_DEFAULT or RTLD_NEXT will give. Only the program itself comes before the recorder.
void* expected_function(void* handle, const char* name, uint64_t caller) {
  if (handle == RTLD_DEFAULT) return probe::first_definition(name);
  void* wrapper = is_in_program(caller) ? probe::own_definition(name) : nullptr;
  return wrapper != nullptr ? wrapper : probe::next_definition(name);
}

// Null unless the wrapper goes on to that very function. A tool or another MPI may stand between.
void* wrapper_of(const char* name, void* real) {
  if (std::string_view(name).starts_with("fi_")) return libfabric_wrapper_of(name, real);
  if (probe::sole_next_definition(name) != real) return nullptr;
  for (const ImportHook& hook : newer_mpi_hooks())
    if (hook.name == name) return hook.replacement();
  return probe::own_definition(name);
}

// A module that defines the function too wants the one below its own, and its callers are recorded already.
bool wraps_it_too(const char* name, uint64_t caller) {
  bool defines = false;
  probe::with_module_at(caller, [&](const dl_phdr_info& module) {
    defines = probe::DynamicSection(module).find(name + (name[0] == 'P')) != nullptr;
  });
  return defines;
}

// Gives nothing where the loader has to see the program as its caller.
[[gnu::noinline]] std::optional<void*> answer_lookup(void* handle, const char* name, uint64_t caller) {
  if (handle != RTLD_DEFAULT && handle != RTLD_NEXT) mend_bindings_of(handle, real_dlsym());
  if (!is_of_wrapped_library(name)) return std::nullopt;
  const bool is_absent = is_only_a_wrapper(name) || is_out_of_scope(handle, name, caller);
  std::optional<void*> answer;
  // From here, RTLD_NEXT fails as the program's lookup would have, with a message for dlerror().
  if (is_absent || (handle != RTLD_DEFAULT && handle != RTLD_NEXT))
    answer = real_dlsym()(is_absent ? RTLD_NEXT : handle, name);
  const probe::KeepErrno keep_errno;
  if (answer.value_or(nullptr) != nullptr && !wraps_it_too(name, caller))
    if (void* wrapper = wrapper_of(name, *answer)) return wrapper;
  note_lookup(name, answer ? *answer : expected_function(handle, name, caller), caller);
  return answer;
}

}  // namespace

RANKTAPE_LOOKUP_WRAPPER(dlsym) {
  // This comes first because it binds the recorder to libc. A sanitizer calls dlsym() before it has started.
  const auto real = reinterpret_cast<LookUp>(RANKTAPE_SYMBOL("dlsym"));
  const std::optional<void*> answer = answer_lookup(handle, name, caller);
  return {answer.value_or(nullptr), answer ? nullptr : real};
}

// Bindings find their MPI library by the address of one of its functions.
RANKTAPE_EXPORT int wrapped_dladdr(const void* address, Dl_info* info) asm("dladdr");
int wrapped_dladdr(const void* address, Dl_info* info) {
  const auto real = RANKTAPE_REAL(dladdr);
  const int result = real(address, info);
  if (result == 0 || info->dli_saddr != address || info->dli_sname == nullptr || !probe::is_own_code(address))
    return result;
  const void* function = probe::next_definition(info->dli_sname);
  return function != nullptr ? real(function, info) : result;
}

}  // namespace ranktape::preload
