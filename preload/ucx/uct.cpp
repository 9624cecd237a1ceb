// UCT: components, resources, interfaces, endpoints, registrations and flushes.
//
// Older releases give some of these functions other parameters. So the arguments are passed on as plain
// words, and are read only if the release is new enough to have uct_query_components().
#include <uct/api/uct.h>

#include <numeric>
#include <utility>

#include "preload/hook/table_patch.h"
#include "preload/ucx/ucx.h"
#include "probe/core/system.h"
#include "probe/tables/incidents.h"
#include "tape/format/variables.h"

namespace ranktape::preload {

[[gnu::tls_model("initial-exec")]] constinit thread_local Lanes* new_lanes = nullptr;

namespace {

using probe::transport;
using tape::EventType;

constexpr tape::Layer kUct = tape::Layer::uct;

#define UCT_FORWARD(name, ...) forward_words(RANKTAPE_SYMBOL(#name), __VA_ARGS__)

template <typename... Arguments>
ucs_status_t forward_words(void* real, Arguments... arguments) {
  return call_real(reinterpret_cast<ucs_status_t (*)(Arguments...)>(real), arguments...);
}

ucs_status_t checked(const char* function, uint64_t caller, ucs_status_t status, uint64_t bytes = 0) {
  // UCP tries every transport, and expects most to fail.
  if (status < 0 && probe::is_on() && !is_ucx_code(caller))
    note_ucx_failure(function, kUct, caller, status, 0, bytes);
  return status;
}

template <size_t N>
void add_word(std::array<char, N>& list, std::string_view word) {
  const std::string_view all = list.data();
  if (all.find(word) != std::string_view::npos || all.size() + word.size() + 2 > N) return;
  char* end = list.data() + all.size();
  if (!all.empty()) *end++ = ' ';
  end[word.copy(end, word.size())] = '\0';
}

std::array<char, 64> resource_name(const char* transport_name, const char* device) {
  std::array<char, 64> name;
  probe::format_into(name, "%.*s/%.*s", UCT_TL_NAME_MAX, transport_name, UCT_DEVICE_NAME_MAX, device);
  return name;
}

// A list from uct_md_query_tl_resources that has not been released.
struct ResourceList {
  uint64_t address;
  uint64_t count;
  uint64_t element_bytes;
  uint64_t step;  // the greatest common divisor of the offsets at which the caller has read a name
  tape::Incident* incident;
};
constinit std::array<ResourceList, 16> lists{};

bool is_name(const char* text, size_t room) {
  size_t length = 0;
  while (length < room && text[length] > ' ' && text[length] <= '~') length++;
  return length >= 2 && length < room && text[length] == '\0';
}

// The loaded UCX may differ from the headers that the recorder or the caller was built with. So the size of
// its list's elements is measured: it is the least at which every element starts with two names. Zero if none
// fits.
uint64_t element_bytes_of(const char* list, uint64_t count) {
  constexpr uint64_t kLeast = UCT_TL_NAME_MAX + UCT_DEVICE_NAME_MAX + 6;
  for (uint64_t bytes = kLeast; bytes <= kLeast + 16; bytes += 4) {
    uint64_t whole = 0;
    for (const char* at = list;
         whole < count && is_name(at, UCT_TL_NAME_MAX) && is_name(at + UCT_TL_NAME_MAX, UCT_DEVICE_NAME_MAX);
         at += bytes)
      whole++;
    if (whole == count) return bytes;
  }
  return 0;
}

void note_resources(const char* list, uint64_t count) {
  static constinit std::array<char, 768> all{};
  static constinit bool is_busy = false;
  const uint64_t bytes = element_bytes_of(list, count);
  std::array<char, 256> names{};
  const bool may_add = probe::claim(is_busy, false, true);
  for (uint64_t i = 0; i < count && bytes != 0; i++) {
    const auto name = resource_name(list + i * bytes, list + i * bytes + UCT_TL_NAME_MAX);
    add_word(names, name.data());
    if (may_add) add_word(all, name.data());
  }
  if (may_add) {
    probe::recorder.tape.process->transports = probe::intern_text(all.data());
    tape::store(is_busy, false);
  }
  emit_rare(EventType::resources_list, {probe::intern_text(names.data()), count, count > 1 ? bytes : 0},
            kUct);
  for (ResourceList& entry : lists) {
    if (count < 2 || bytes == 0 || !probe::claim<uint64_t>(entry.address, 0, word(list))) continue;
    entry = {word(list), count, bytes, 0, nullptr};
    break;
  }
}

// A name that points into a list, but not at an element, shows that the caller was built for another size of
// element.
void check_stride(const char* name, uint64_t caller) {
  for (ResourceList& list : lists) {
    const uint64_t offset = word(name) - tape::load(list.address);
    if (list.address == 0 || offset >= list.count * list.element_bytes) continue;
    list.step = std::gcd(list.step, offset);
    if (offset % list.element_bytes == 0) continue;
    const size_t room = std::min<size_t>(UCT_TL_NAME_MAX, list.count * list.element_bytes - offset);
    if (list.incident == nullptr)
      list.incident = probe::note_incident({.caller = caller,
                                            .values = {list.step, list.element_bytes, list.count},
                                            .kind = tape::IncidentKind::stride,
                                            .layer = kUct},
                                           {name, strnlen(name, room)});
    if (list.incident != nullptr) list.incident->values[0] = list.step;
  }
}

// A caller repeats a flush that cannot finish at once, unless it has given a completion callback. All the
// repeats are recorded as one flush.
ucs_status_t note_flush(uint64_t interface, uint64_t endpoint, uint64_t site, bool calls_back,
                        ucs_status_t status) {
  if (!probe::is_on()) return status;
  const uint64_t key = endpoint != 0 ? endpoint : interface;
  const auto emit = [&](EventType type, ucs_status_t result) {
    probe::emit({.type = type, .layer = kUct, .values = {endpoint, 0, interface, value(result)}});
  };
  const bool is_open = transport.flushes.find(key) != nullptr;
  const bool goes_on = status == UCS_ERR_NO_RESOURCE || (status == UCS_INPROGRESS && !calls_back);
  if (!is_open && goes_on)
    probe::add_object(transport.flushes, key, {probe::begin_life(site, kUct), interface, endpoint});
  if (!is_open) emit(EventType::flush_begin, UCS_OK);
  if (goes_on) return status;
  probe::end_object(transport.flushes, key);
  emit(EventType::flush_end, status);
  return status;
}

ucs_status_t flush_endpoint(uct_ep_flush_func_t real, TableCaller caller, uct_ep_h endpoint, unsigned flags,
                            uct_completion_t* completion) {
  const uint64_t interface = word(endpoint->iface);
  return note_flush(interface, word(endpoint), caller.return_address, completion != nullptr,
                    real(endpoint, flags, completion));
}

ucs_status_t flush_interface(uct_iface_flush_func_t real, TableCaller caller, uct_iface_h interface,
                             unsigned flags, uct_completion_t* completion) {
  return note_flush(word(interface), 0, caller.return_address, completion != nullptr,
                    real(interface, flags, completion));
}

void note_interface(uct_iface_h interface, const uct_iface_params_t& params, uint64_t caller) {
  // UCP also opens stub interfaces. They have no device name to read, and must not be patched, because UCP
  // recognizes them by their function pointers.
  const uint64_t named =
      UCT_IFACE_PARAM_FIELD_OPEN_MODE | (is_ucx_code(caller) ? UCT_IFACE_PARAM_FIELD_DEVICE : 0);
  if ((params.field_mask & named) != named || (params.open_mode & UCT_IFACE_OPEN_MODE_DEVICE) == 0) return;
  const tape::Text name =
      probe::intern_text(resource_name(params.mode.device.tl_name, params.mode.device.dev_name).data());
  emit_rare(EventType::interface_open, {word(interface), name}, kUct);
  probe::Interface* entry = transport.interfaces.add(word(interface));
  if (entry == nullptr) return probe::note_loss(tape::Loss::transport);
  *entry = {name};
  if (is_ucx_code(caller) || !is_known_ucx()) return;  // UCP's flushes are recorded above this
  if (!patch_entry<flush_endpoint, 16>(interface->ops.ep_flush) ||
      !patch_entry<flush_interface, 16>(interface->ops.iface_flush))
    probe::note_loss(tape::Loss::transport);
}

// uct_query_components() first appeared in the release since which these functions have kept their
// parameters.
constinit bool has_components = false;

bool is_decoding() { return probe::is_on() && has_components; }

}  // namespace

// Each wrapper has its real name only for the linker, because its parameters differ from those in UCX's
// headers.
#define UCT_WRAPPER(name, ...)                                         \
  RANKTAPE_EXPORT ucs_status_t wrapped_##name(__VA_ARGS__) asm(#name); \
  ucs_status_t wrapped_##name(__VA_ARGS__)

UCT_WRAPPER(uct_query_components, Word components, unsigned* count) {
  has_components = true;
  if (is_recording()) meet_ucx();
  const ucs_status_t status = UCT_FORWARD(uct_query_components, components, count);
  if (status == UCS_OK && probe::is_on()) emit_rare(EventType::components_list, {*count}, kUct);
  return checked("uct_query_components", RANKTAPE_CALLER, status);
}

UCT_WRAPPER(uct_md_open, Word a, Word b, Word c, Word d) {
  return checked("uct_md_open", RANKTAPE_CALLER, UCT_FORWARD(uct_md_open, a, b, c, d));
}

UCT_WRAPPER(uct_md_query_tl_resources, Word domain, const char** list, unsigned* count) {
  const ucs_status_t status = UCT_FORWARD(uct_md_query_tl_resources, domain, list, count);
  if (status == UCS_OK && probe::is_on() && *count != 0) note_resources(*list, *count);
  return checked("uct_md_query_tl_resources", RANKTAPE_CALLER, status);
}

UCT_WRAPPER(uct_release_tl_resource_list, Word list) {
  for (ResourceList& entry : lists) probe::claim<uint64_t>(entry.address, list, 0);
  return UCT_FORWARD(uct_release_tl_resource_list, list);
}

UCT_WRAPPER(uct_md_iface_config_read, Word domain, const char* name, Word prefix, Word file, Word config) {
  if (probe::is_on()) check_stride(name, RANKTAPE_CALLER);
  return checked("uct_md_iface_config_read", RANKTAPE_CALLER,
                 UCT_FORWARD(uct_md_iface_config_read, domain, name, prefix, file, config));
}

UCT_WRAPPER(uct_iface_open, Word domain, Word worker, const uct_iface_params_t* params, Word config,
            uct_iface_h* interface) {
  const ucs_status_t status = UCT_FORWARD(uct_iface_open, domain, worker, params, config, interface);
  if (status == UCS_OK && is_decoding()) note_interface(*interface, *params, RANKTAPE_CALLER);
  return checked("uct_iface_open", RANKTAPE_CALLER, status);
}

UCT_WRAPPER(uct_iface_close, uct_iface_h interface) {
  if (const probe::Interface* entry =
          transport.interfaces.empty() ? nullptr : transport.interfaces.find(word(interface))) {
    if (probe::is_on()) emit_rare(EventType::interface_close, {word(interface), entry->name}, kUct);
    transport.interfaces.release(word(interface));
  }
  return UCT_FORWARD(uct_iface_close, interface);
}

UCT_WRAPPER(uct_ep_create, const uct_ep_params_t* params, uct_ep_h* endpoint) {
  const uint64_t caller = RANKTAPE_CALLER;
  const bool before = std::exchange(probe::this_thread.attaching, true);
  const ucs_status_t status = UCT_FORWARD(uct_ep_create, params, endpoint);
  probe::this_thread.attaching = before;
  if (status != UCS_OK || !is_decoding() || (params->field_mask & UCT_EP_PARAM_FIELD_IFACE) == 0)
    return checked("uct_ep_create", caller, status);
  const probe::Interface* interface = transport.interfaces.find(word(params->iface));
  const tape::Text name = interface != nullptr ? interface->name : 0;
  if (new_lanes != nullptr) add_word(*new_lanes, &probe::recorder.tape.text[name]);
  if (is_ucx_code(caller)) return status;
  probe::add_object(transport.endpoints, word(*endpoint),
                    {probe::begin_life(caller, kUct), word(*endpoint), word(params->iface), 0, name});
  emit_rare(EventType::lane_create, {word(*endpoint), word(params->iface), name}, kUct);
  return status;
}

UCT_WRAPPER(uct_ep_destroy, Word endpoint) {
  if (probe::is_on() && probe::end_object(transport.endpoints, endpoint).handle != 0)
    emit_rare(EventType::lane_close, {endpoint}, kUct);
  return UCT_FORWARD(uct_ep_destroy, endpoint);
}

UCT_WRAPPER(uct_md_mem_reg, Word domain, Word address, Word bytes, Word flags, const Word* key) {
  const uint64_t caller = RANKTAPE_CALLER;
  const ucs_status_t status = UCT_FORWARD(uct_md_mem_reg, domain, address, bytes, flags, key);
  if (status == UCS_OK && is_decoding() && !is_ucx_code(caller)) {
    probe::add_object(transport.mkeys, *key, {probe::begin_life(caller, kUct), *key, address, bytes});
    probe::emit({.type = EventType::mkey_register, .layer = kUct, .values = {*key, address, bytes}});
  }
  return checked("uct_md_mem_reg", caller, status, bytes);
}

UCT_WRAPPER(uct_md_mem_dereg, Word domain, Word key) {
  if (probe::is_on() && !is_ucx_code(RANKTAPE_CALLER)) {
    const tape::Mkey mkey = probe::end_mkey(key, RANKTAPE_CALLER);
    probe::emit(
        {.type = EventType::mkey_deregister, .layer = kUct, .values = {key, mkey.address, mkey.bytes}});
  }
  return UCT_FORWARD(uct_md_mem_dereg, domain, key);
}

}  // namespace ranktape::preload
