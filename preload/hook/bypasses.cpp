#include "preload/hook/bypasses.h"

#include <algorithm>

#include "base/parse.h"
#include "preload/hook/imports.h"
#include "preload/shmem/wrapper.h"
#include "probe/core/dynamic_section.h"
#include "probe/core/recorder.h"
#include "probe/tables/modules.h"
#include "tape/terms/runtime.h"

namespace ranktape::preload {
namespace {

constinit bool has_looked_up = false;  // which may happen before there is a tape

std::string_view without_profiling_prefix(std::string_view name) {
  return name.substr(name.starts_with("PMPI_") ? 1 : 0);
}

// Whether the tape would be wrong without the calls of this function. Programs look for MPI_Init only to
// learn whether there is an MPI.
bool must_be_seen(std::string_view name) {
  if (name.starts_with("shmem_")) return shmem_form(name).has_value();
  name = without_profiling_prefix(name);
  if (!name.starts_with("MPI_")) return false;
  if (name.ends_with("_c")) name.remove_suffix(2);
  return std::ranges::any_of(tape::kCalls, [&](const tape::CallInfo& call) {
    using tape::Role;
    return call.name == name &&
           !tape::is_one_of<Role::init, Role::abort, Role::set_name, Role::other>(call.role);
  });
}

bool implements_interface(const dl_phdr_info& module) {
  const probe::DynamicSection section(module);
  return section.find("PMPI_Initialized") != nullptr || section.find("pshmem_init") != nullptr;
}

bool is_in_implementation(uint64_t address) {
  bool found = false;
  probe::with_module_at(address, [&](const dl_phdr_info& module) { found = implements_interface(module); });
  return found;
}

bool is_newer(std::string_view name) {
  return std::ranges::any_of(newer_mpi_hooks(), [&](const ImportHook& hook) { return hook.name == name; });
}

// As mpi_isendrecv_ and mpi_send_f08ts_large_ are.
bool is_fortran_name_of_newer(std::string_view name) {
  if (!name.starts_with("mpi_")) return false;
  return name.find("_large") != std::string_view::npos ||
         std::ranges::any_of(newer_mpi_hooks(), [&](const ImportHook& hook) {
           return !hook.name.ends_with("_c") && same_word(hook.name, name.substr(0, hook.name.size()));
         });
}

// Looks at the modules from `first` on, or at all. Fortran's bindings import every function, so their
// unhooked ones count only if somebody uses them.
bool has_module_bound_past(const link_map* first = nullptr) {
  bool is_bound_past = false;
  bool has_unhooked_bindings = false;
  bool uses_newer_bindings = false;
  probe::walk_modules([&](const dl_phdr_info& module) {
    if (first != nullptr && module.dlpi_addr == first->l_addr) first = nullptr;
    if (first != nullptr || implements_interface(module) ||
        probe::is_runtime_code(probe::range_of(module).low))
      return true;
    const bool is_binding = tape::is_runtime_library(module.dlpi_name);
    probe::DynamicSection(module).for_each_reference([&](std::string_view name, uint64_t target) {
      uses_newer_bindings = uses_newer_bindings || (!is_binding && is_fortran_name_of_newer(name));
      if (!must_be_seen(name) || !is_in_implementation(target)) return;
      (is_binding && is_newer(name) ? has_unhooked_bindings : is_bound_past) = true;
    });
    return !is_bound_past;
  });
  return is_bound_past || (has_unhooked_bindings && uses_newer_bindings);
}

void note_once(tape::Loss loss) {
  tape::store(probe::recorder.tape.process->lost[static_cast<size_t>(loss)], 1);
}

}  // namespace

void check_for_bypasses() {
  if (!probe::is_on()) return;
  const probe::KeepErrno keep_errno;
  if (tape::load(has_looked_up)) note_once(tape::Loss::looked_up);
  // Imports are hooked when MPI starts.
  if (probe::recorder.tape.process->phase >= tape::Phase::running && has_module_bound_past())
    note_once(tape::Loss::bound_past);
}

void check_before_unloading(void* handle) {
  const probe::KeepErrno keep_errno;
  if (probe::is_on() && probe::recorder.tape.process->phase == tape::Phase::running && handle != nullptr &&
      has_module_bound_past(static_cast<const link_map*>(handle)))
    note_once(tape::Loss::bound_past);
}

void note_lookup(const char* name, void* function, uint64_t caller) {
  if (!must_be_seen(name) || !is_in_implementation(reinterpret_cast<uint64_t>(function))) return;
  // A PMPI tool looks up the functions that it wraps. The recorder stands before it, and sees those calls.
  bool is_harmless = false;
  probe::with_module_at(caller, [&](const dl_phdr_info& module) {
    const char* plain = without_profiling_prefix(name).data();
    is_harmless = implements_interface(module) || (probe::is_own_code(probe::first_definition(plain)) &&
                                                   probe::DynamicSection(module).find(plain) != nullptr);
  });
  if (!is_harmless) tape::store(has_looked_up, true);
}

}  // namespace ranktape::preload
