// libfabric's two ways in: fi_getinfo and fi_fabric.
//
// Each version of them has other structures, and so a wrapper of its own. None is a default version, so a
// program that only looks whether libfabric is there never finds one. Other versions pass the recorder by.
#include "preload/ofi/exports.h"

#include "preload/hook/imports.h"
#include "preload/ofi/ofi.h"

namespace ranktape::preload {
namespace {

// The older versions call the newest, and a provider opens those that it is built on.
template <typename Forward>
int choose_provider(Forward forward) {
  is_choosing_provider = true;
  const int result = forward();
  is_choosing_provider = false;
  return result;
}

// Many programs only look what there is, so this counts as a call only if it finds nothing.
template <typename... Arguments>
int get_info(void* real, uint64_t site, Arguments... arguments) {
  const auto forward = [&] { return reinterpret_cast<int (*)(Arguments...)>(real)(arguments...); };
  if (real == nullptr) return -FI_ENOSYS;
  if (is_libfabrics_own_call(site)) return forward();
  RETURN_IF_INJECTED_OFI(tape::Call::fi_getinfo, site);
  const int result = choose_provider(forward);
  return result < 0 ? FabricCall(tape::Call::fi_getinfo, site).checked(result) : result;
}

bool is_known_release() {
  const auto version = RANKTAPE_REAL(fi_version);
  const uint32_t release = version != nullptr ? version() : 0;
  probe::recorder.tape.process->fabric_release = release;
  return release >= FI_VERSION(1, 17) && release <= FI_VERSION(2, 6);
}

// The providers whose sources were read for what they do with their tables. `names` is like "tcp;ofi_rxm".
bool are_known_providers(std::string_view names) {
  constexpr auto kKnown =
      std::to_array<std::string_view>({"cxi", "efa", "net", "ofi_rxd", "ofi_rxm", "opx", "psm2", "psm3",
                                       "shm", "sm2", "sockets", "tcp", "udp", "verbs"});
  for (std::string_view name; !names.empty(); names.remove_prefix(std::min(names.size(), name.size() + 1)))
    if (std::ranges::find(kKnown, name = names.substr(0, names.find(';'))) == kKnown.end()) return false;
  return true;
}

template <typename Forward>
int open_fabric(const fi_fabric_attr* attributes, fid_fabric** fabric, uint64_t site, Forward forward) {
  if (is_libfabrics_own_call(site) || probe::recorded_thread() == nullptr) return forward();
  RETURN_IF_INJECTED_OFI(tape::Call::fi_fabric, site);
  hook_imports();
  const FabricCall call(tape::Call::fi_fabric, site);
  const int result = choose_provider(forward);
  if (result != 0) return call.checked(result);
  const probe::KeepErrno keep_errno;
  hook_imports();
  if (!is_known_release()) {
    note_fabric_gap(tape::kUnknownRelease);
  } else if (!are_known_providers(attributes->prov_name)) {
    note_fabric_gap(tape::kUnknownProvider);
  } else {
    note_fabric(**fabric, attributes->prov_name);
  }
  return result;
}

}  // namespace

bool is_libfabrics_own_call(uint64_t site) {
  bool is_own = is_choosing_provider;
  if (!is_own)
    probe::with_module_at(
        site, [&](const dl_phdr_info& module) { is_own = tape::is_of_libfabric(module.dlpi_name); });
  return is_own;
}

// exports.map hides the wrapper's own name. Only the attribute survives link-time optimization.
#if __has_attribute(symver)
#define RANKTAPE_VERSIONED(wrapper, symbol) RANKTAPE_EXPORT __attribute__((symver(symbol))) int wrapper
#else
#define RANKTAPE_VERSIONED(wrapper, symbol) \
  asm(".symver " #wrapper ", " symbol);     \
  RANKTAPE_EXPORT int wrapper
#endif

#define RANKTAPE_GET_INFO(minor)                                                                       \
  RANKTAPE_VERSIONED(versioned_fi_getinfo_##minor, "fi_getinfo@FABRIC_1." #minor)                      \
  (uint32_t version, Word node, Word service, uint64_t flags, Word hints, Word info) {                 \
    return get_info(RANKTAPE_SYMBOL("fi_getinfo", "FABRIC_1." #minor), RANKTAPE_CALLER, version, node, \
                    service, flags, hints, info);                                                      \
  }
RANKTAPE_GET_INFO(3)
RANKTAPE_GET_INFO(7)
RANKTAPE_GET_INFO(8)
RANKTAPE_GET_INFO(9)

RANKTAPE_VERSIONED(versioned_fi_fabric, "fi_fabric@FABRIC_1.1")
(fi_fabric_attr* attributes, fid_fabric** fabric, void* context) {
  const auto real = reinterpret_cast<decltype(&fi_fabric)>(RANKTAPE_SYMBOL("fi_fabric", "FABRIC_1.1"));
  if (real == nullptr) return -FI_ENOSYS;
  return open_fabric(attributes, fabric, RANKTAPE_CALLER, [&] { return real(attributes, fabric, context); });
}

RANKTAPE_VERSIONED(versioned_fi_fabric2, "fi_fabric2@FABRIC_1.8")
(fi_info* info, fid_fabric** fabric, uint64_t flags, void* context) {
  const auto real =
      reinterpret_cast<decltype(&versioned_fi_fabric2)>(RANKTAPE_SYMBOL("fi_fabric2", "FABRIC_1.8"));
  if (real == nullptr) return -FI_ENOSYS;
  return open_fabric(info != nullptr ? info->fabric_attr : nullptr, fabric, RANKTAPE_CALLER,
                     [&] { return real(info, fabric, flags, context); });
}

void* libfabric_wrapper_of(const char* name, void* real) {
  for (const char* version : {"FABRIC_1.1", "FABRIC_1.3", "FABRIC_1.7", "FABRIC_1.8", "FABRIC_1.9"})
    if (void* wrapper = probe::own_definition(name, version);
        wrapper != nullptr && probe::next_definition(name, version) == real)
      return wrapper;
  return nullptr;
}

}  // namespace ranktape::preload
