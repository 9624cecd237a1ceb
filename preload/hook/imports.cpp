#include "preload/hook/imports.h"

#include <pthread.h>

#include <cstring>
#include <utility>

#include "probe/core/dynamic_section.h"
#include "probe/core/recorder.h"
#include "probe/tables/modules.h"
#include "tape/format/variables.h"

namespace ranktape::preload {

bool leads_to_real(void* target, ImportHook& hook, const dl_phdr_info& module) {
  void* real = hook.real.get();
  if (real == nullptr || target == real) return real != nullptr;
  const bool is_unbound = probe::range_of(module).contains(reinterpret_cast<uint64_t>(target));
  return is_unbound && probe::first_definition(hook.name.data()) == real;
}

namespace {

ImportHook* find_hook(std::string_view name, std::span<const std::span<ImportHook>> tables) {
  for (const std::span<ImportHook> hooks : tables)
    for (ImportHook& hook : hooks)
      if (hook.name == name) return &hook;
  return nullptr;
}

ImportHook* if_of_libc(ImportHook* hook) {
  return hook != nullptr && probe::is_of_libc(hook->real.get()) ? hook : nullptr;
}

// Tells by their first letters that most names are in none of some tables. A job imports tens of thousands.
class NameFilter {
 public:
  explicit NameFilter(std::span<const std::span<ImportHook>> tables) {
    for (const std::span<ImportHook> hooks : tables)
      for (const ImportHook& hook : hooks) seen_[index_of(hook.name.data())] = true;
  }

  bool may_have(const char* name) const { return seen_[index_of(name)]; }

 private:
  static constexpr size_t kSize = 4096;

  static size_t index_of(const char* name) {
    constexpr size_t kLetters = 6;
    size_t hash = 0;
    for (size_t i = 0; i < kLetters && name[i] != '\0'; i++) hash = hash * 31 + static_cast<uint8_t>(name[i]);
    return hash % kSize;
  }

  std::array<bool, kSize> seen_{};
};

// Open MPI loads a framework's components when it is first needed, which may be in the call that then fails.
int open_framework_hook(void* framework, int flags) {
  const auto real =
      reinterpret_cast<decltype(&open_framework_hook)>(RANKTAPE_SYMBOL("mca_base_framework_open"));
  const int result = real(framework, flags);
  hook_imports();
  return result;
}

constinit std::array framework_hooks = {RANKTAPE_IMPORT_HOOK("mca_base_framework_open", open_framework_hook)};

// False if it imports a function that no library defines yet.
bool hook_module(const dl_phdr_info& module) {
  const std::string_view path = module.dlpi_name;
  // UCM maps memory on behalf of the program, under locks of its own.
  if (path.find("/libucm") != std::string_view::npos) return true;
  const bool is_runtime = tape::is_runtime_library(path);
  const std::span<ImportHook> newer = newer_mpi_hooks();
  const std::array<std::span<ImportHook>, 8> of_runtime = {
      segment_hooks(), mpi_error_hooks(path), attribute_hooks(), system_call_hooks(),
      pmix_hooks(),    message_hooks(path),   framework_hooks,   fabric_log_hooks()};
  const std::array of_program = {child_hooks(), allocation_hooks()};
  const NameFilter filter(is_runtime ? std::span(of_runtime)
                                     : std::span<const std::span<ImportHook>>(of_program));
  bool is_settled = true;
  probe::DynamicSection(module).for_each_import([&](const char* name, void*& slot) {
    const char* stem = name + (name[0] == 'P' ? 1 : 0);
    const bool is_mpi = stem[0] == 'M' && std::strncmp(stem, "MPI_", 4) == 0;
    ImportHook* hook = is_mpi ? find_hook(name, {&newer, 1}) : nullptr;
    if (hook == nullptr && !is_runtime && name[0] == 's') hook = shmem_hook(name);
    if (hook == nullptr && filter.may_have(name))
      hook = is_runtime ? find_hook(name, of_runtime) : if_of_libc(find_hook(name, of_program));
    if (hook != nullptr && hook->real.get() == nullptr) is_settled = false;
    if (hook == nullptr || !leads_to_real(slot, *hook, module)) return;
    // A plugin that came after MPI_Init may have called it already.
    if (is_mpi && !is_runtime && slot == hook->real.get() &&
        probe::recorder.tape.process->phase == tape::Phase::running)
      probe::note_loss(tape::Loss::bound_past);
    probe::replace_import(module, slot, hook->replacement());
  });
  return is_settled;
}

// It changes with all that decides which hooks there are, and is never zero.
uint64_t present_choice_of_hooks() {
  const bool has_shmem = RANKTAPE_SYMBOL("shmem_n_pes") != nullptr;
  return mix(word(mpi_error_hooks("/libmpi").data()), 2 * newer_mpi_hooks().size() + (has_shmem ? 1 : 0)) | 1;
}

}  // namespace

ImportHook* find_libc_hook(std::string_view name, std::span<ImportHook> hooks) {
  return if_of_libc(find_hook(name, {&hooks, 1}));
}

void hook_everywhere(std::string_view name, void* real, void* replacement) {
  probe::walk_modules([&](const dl_phdr_info& module) {
    const probe::AddressRange range = probe::range_of(module);
    if (real == nullptr || range.contains(reinterpret_cast<uint64_t>(replacement)) ||
        range.contains(reinterpret_cast<uint64_t>(real)))
      return true;
    probe::DynamicSection(module).for_each_import([&](const char* imported, void*& slot) {
      if (name == imported && (slot == real || range.contains(reinterpret_cast<uint64_t>(slot))))
        probe::replace_import(module, slot, replacement);
    });
    return true;
  });
}

void hook_imports() {
  static constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static constinit uint64_t loaded = 0;
  static constinit uint64_t choice = 0;
  const probe::KeepErrno keep_errno;
  // Waiting could deadlock with a thread that holds the loader's lock, and the other thread does the work.
  if (!probe::is_on() || pthread_mutex_trylock(&mutex) != 0) return;
  if (const uint64_t count = probe::modules_ever_loaded(); std::exchange(loaded, count) != count) {
    choice = present_choice_of_hooks();
    probe::scan_modules();
    probe::for_each_relocated_module([](const dl_phdr_info& module) {
      uint64_t* mark = probe::mark_of(module);
      if ((mark == nullptr || *mark != choice) && hook_module(module) && mark != nullptr) *mark = choice;
    });
  }
  pthread_mutex_unlock(&mutex);
}

}  // namespace ranktape::preload
