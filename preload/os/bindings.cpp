#include "preload/os/bindings.h"

#include "preload/hook/imports.h"
#include "probe/core/dynamic_section.h"
#include "probe/core/next_function.h"
#include "probe/core/recorder.h"
#include "probe/tables/modules.h"
#include "tape/terms/runtime.h"

namespace ranktape::preload {
namespace {

constinit uint64_t mended_up_to = 0;  // of the modules ever loaded; zero until the recorder has started

constinit std::array<const link_map*, 64>
    mended{};  // a host may load several plugins before it looks into any

// Whether the name is of an interface that no library of this process has, going by a function that is not
// wrapped.
bool is_of_absent_interface(std::string_view name) {
  constexpr auto kSigns =
      std::to_array<std::pair<std::string_view, const char*>>({{"shmem_", "shmem_n_pes"},
                                                               {"ucp_", "ucp_get_version"},
                                                               {"uct_", "uct_config_release"},
                                                               {"ibv_", "ibv_query_device"},
                                                               {"rdma_", "rdma_create_event_channel"}});
  for (const auto& [prefix, sign] : kSigns)
    if (name.starts_with(prefix)) return probe::first_definition(sign) == nullptr;
  return false;
}

// A program may have a shmem_init or an rdma_connect of its own, with other arguments.
void mend_namesakes(const dl_phdr_info& module) {
  if (tape::is_runtime_library(module.dlpi_name)) return;
  probe::DynamicSection(module).for_each_import([&](const char* name, void*& slot) {
    if (!is_of_absent_interface(name) || !probe::is_own_code(probe::first_definition(name))) return;
    if (void* theirs = probe::next_definition(name)) probe::replace_import(module, slot, theirs);
  });
}

// A module tests a weak import to learn whether a library is there. And a variable of a library may have the
// name of a function in libc, such as `signal`.
void mend_addresses(const dl_phdr_info& module) {
  const probe::DynamicSection section(module);
  section.for_each_address([&](const char* name, const ElfW(Sym) & symbol, void*& slot) {
    const bool is_weak = ELF64_ST_BIND(symbol.st_info) == STB_WEAK && symbol.st_shndx == SHN_UNDEF;
    const bool is_variable = ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT;
    if (!(is_weak || is_variable) || !probe::is_own_code(slot)) return;
    if (is_variable) return probe::replace_import(module, slot, probe::next_definition(name));
    if (is_of_wrapped_library(name) && is_only_a_wrapper(name)) probe::replace_import(module, slot, nullptr);
  });
}

// A serial library may bring a stand-in for MPI, while another plugin has the real one.
void bind_to_stand_in(const dl_phdr_info& module, const dl_phdr_info& stand_in) {
  const probe::DynamicSection definitions(stand_in);
  probe::DynamicSection(module).for_each_import([&](const char* name, void*& slot) {
    const ElfW(Sym)* symbol = std::string_view(name).starts_with("MPI_") ? definitions.find(name) : nullptr;
    if (symbol != nullptr && probe::own_definition(name) != nullptr)
      probe::replace_import(module, slot, definitions.address_of(*symbol));
  });
}

struct Plugin {
  const link_map* first = nullptr;  // null once the walk has come to it
  uint64_t stand_in = 0;            // its MPI_Init, if that belongs to no real MPI
};
constinit Plugin plugin;

void mend_plugin_module(const dl_phdr_info& module) {
  if (plugin.first != nullptr && module.dlpi_addr != plugin.first->l_addr) return;
  plugin.first = nullptr;
  mend_addresses(module);
  mend_namesakes(module);
  hook_session_start(module);
  if (plugin.stand_in != 0)
    probe::with_module_at(plugin.stand_in,
                          [&](const dl_phdr_info& stand_in) { bind_to_stand_in(module, stand_in); });
}

}  // namespace

bool is_of_wrapped_library(std::string_view name) {
  for (const std::string_view prefix :
       {"MPI_", "PMPI_", "shmem_", "start_pes", "ucp_", "uct_", "ibv_", "rdma_", "mlx5dv_", "fi_"})
    if (name.starts_with(prefix)) return true;
  return false;
}

bool is_only_a_wrapper(const char* name) {
  return probe::is_own_code(probe::first_definition(name)) && probe::next_definition(name) == nullptr;
}

void mend_bindings_at_start() {
  probe::walk_modules([](const dl_phdr_info& module) {
    mend_addresses(module);
    mend_namesakes(module);
    hook_session_start(module);
    return true;
  });
  tape::store(mended_up_to, probe::modules_ever_loaded());
}

void forget_mended_plugins() {
  for (const link_map*& module : mended) tape::store(module, nullptr);
}

void mend_bindings_of(void* handle, void* (*look_up)(void*, const char*)) {
  static constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  const auto* module = static_cast<const link_map*>(handle);
  if (tape::load(mended_up_to) == 0 || module->l_prev == nullptr) return;
  const probe::KeepErrno keep_errno;
  const uint64_t loaded = probe::modules_ever_loaded();
  // Waiting could deadlock with a thread that holds the loader's lock.
  if (loaded == mended_up_to || pthread_mutex_trylock(&mutex) != 0) return;
  if (__atomic_exchange_n(&mended[(mix(0, module->l_addr) >> 32) % mended.size()], module,
                          __ATOMIC_RELAXED) != module) {
    void* init = look_up(handle, "MPI_Init");
    const bool is_stand_in = init != nullptr && !probe::is_own_code(init) &&
                             look_up(handle, "PMPI_Init") == nullptr &&
                             look_up(RTLD_NEXT, "MPI_Init") == nullptr;
    plugin = {module, is_stand_in ? reinterpret_cast<uint64_t>(init) : 0};
    probe::for_each_relocated_module(mend_plugin_module);
  }
  pthread_mutex_unlock(&mutex);
}

}  // namespace ranktape::preload
