// UCP: contexts, workers, endpoints and mkeys.
#include <utility>

#include "preload/shmem/wrapper.h"
#include "preload/ucx/ucx.h"
#include "probe/tables/incidents.h"

using namespace ranktape;
using namespace ranktape::preload;
using ranktape::probe::this_thread;
using ranktape::probe::transport;
using ranktape::tape::Call;
using ranktape::tape::EventType;

namespace {

// Some versions of UCP unpack a key for every rendezvous message. Those events go into the thread's ring with
// the message's own, because they would soon push everything else out of the ring of rare events.
void emit_key(EventType type, const std::array<uint64_t, 4>& values) {
  const tape::Thread* thread = this_thread.entry;
  const tape::Role role = thread != nullptr && thread->inside != 0
                              ? tape::role(probe::current_call(*thread).call)
                              : tape::Role::none;
  using tape::Role;
  if (!tape::is_message(role) && !tape::is_on_requests(role) &&
      !tape::is_one_of<Role::all_to_all, Role::from_root, Role::to_root>(role))
    return emit_rare(type, values);
  probe::emit({.type = type, .layer = tape::Layer::ucp, .values = values});
}

// An address begins with a header byte that holds its version. Version 2 has a byte of flags after that.
uint64_t worker_uuid(const ucp_address_t* address) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(address);
  uint64_t uuid = 0;
  if (bytes != nullptr && (bytes[0] & 0xf) <= 1)
    std::memcpy(&uuid, bytes + 1 + (bytes[0] & 0xf), sizeof uuid);
  return uuid;
}

void note_address(ucp_worker_h worker, const ucp_address_t* address) {
  tape::Worker* entry = probe::is_on() ? transport.workers.find(word(worker)) : nullptr;
  if (entry != nullptr) entry->uuid = worker_uuid(address);
}

// One close passes through up to three wrapped functions. The first ends the endpoint's entry, so the others
// record nothing.
tape::Endpoint note_close(ucp_ep_h endpoint) {
  if (!probe::is_on()) return {};
  const tape::Endpoint closed = probe::end_object(transport.endpoints, word(endpoint));
  if (closed.handle != 0)
    emit_rare(EventType::endpoint_close, {closed.handle, closed.peer_uuid, closed.worker});
  return closed;
}

template <typename Forward>
auto close_endpoint(ucp_ep_h endpoint, uint64_t site, Forward forward) {
  if (inject::is_armed && probe::is_on() && endpoint_of(endpoint).handle != 0) {
    RETURN_IF_INJECTED(decltype(forward()), Call::ucp_ep_close, site);
  }
  const UcpCall call(Call::ucp_ep_close, site);
  const tape::Endpoint closed = note_close(endpoint);
  if constexpr (std::is_pointer_v<decltype(forward())>) {
    void* request = forward();
    if (closed.handle != 0 && UCS_PTR_IS_PTR(request)) note_closing(closed, request, site);
    return request;
  } else {
    return forward();
  }
}

ucs_status_t unmap(ucp_context_h context, ucp_mem_h memh, uint64_t site) {
  const UcpCall call(Call::ucp_mem_unmap, site);
  if (probe::is_on()) {
    const tape::Mkey mkey = probe::end_mkey(word(memh), call.site());
    emit_rare(EventType::mkey_deregister, {word(memh), mkey.address, mkey.bytes});
  }
  return call.checked(FORWARD(ucp_mem_unmap, context, memh));
}

void revoke_mapping(uint64_t memh, uint64_t context, uint64_t site) {
  unmap(reinterpret_cast<ucp_context_h>(context), reinterpret_cast<ucp_mem_h>(memh), site);
}

template <typename Forward>
ucs_status_t while_attaching(Forward forward) {
  const bool before = std::exchange(this_thread.attaching, true);
  const ucs_status_t status = forward();
  this_thread.attaching = before;
  return status;
}

// A stand-in for each of the caller's error callbacks. It needs no entry for the endpoint, which may be gone.
constinit std::array<ucp_err_handler_cb_t, 8> error_callbacks{};

template <size_t Index>
void on_endpoint_error(void* argument, ucp_ep_h endpoint, ucs_status_t status) {
  if (probe::is_on()) {
    const uint64_t peer = endpoint_of(endpoint).peer_uuid;
    probe::note_incident({.values = {value(status), peer},
                          .kind = tape::IncidentKind::endpoint_error,
                          .layer = tape::Layer::ucp},
                         "", value(status));
    emit_rare(EventType::endpoint_error, {word(endpoint), peer, value(status)});
  }
  error_callbacks[Index](argument, endpoint, status);
}

template <size_t... Index>
ucp_err_handler_cb_t stand_in_for(ucp_err_handler_cb_t callback, std::index_sequence<Index...> /*all*/) {
  constexpr std::array<ucp_err_handler_cb_t, sizeof...(Index)> kStandIns = {on_endpoint_error<Index>...};
  for (size_t i = 0; i < kStandIns.size(); i++)
    if (probe::claim<ucp_err_handler_cb_t>(error_callbacks[i], nullptr, callback) ||
        error_callbacks[i] == callback)
      return kStandIns[i];
  return callback;
}

// The structure grows from release to release, so only the fields that its mask names are copied.
const ucp_ep_params_t* with_errors_heard(const ucp_ep_params_t* given, ucp_ep_params_t& copy) {
  const uint64_t mask = given->field_mask;
  constexpr uint64_t kKnown = (UCP_EP_PARAM_FIELD_NAME << 1) - 1;
  if ((mask & UCP_EP_PARAM_FIELD_ERR_HANDLER) == 0 || given->err_handler.cb == nullptr ||
      (mask & ~kKnown) != 0 || !is_known_ucx())
    return given;
  std::memcpy(&copy, given, offsetof(ucp_ep_params_t, name));
  if ((mask & UCP_EP_PARAM_FIELD_NAME) != 0) copy.name = given->name;
  copy.err_handler.cb =
      stand_in_for(given->err_handler.cb, std::make_index_sequence<error_callbacks.size()>());
  return &copy;
}

constinit probe::RealSymbol real_progress("ucp_worker_progress");

void count_progress(tape::Worker* worker) {
  if (worker != nullptr) worker->progress++;
  this_thread.latest |= probe::kHasWaited;
  if (this_thread.outer_frame == 0 && this_thread.entry != nullptr) this_thread.entry->polls++;
}

// Out of line, so that progressing the same worker again, which is most of a wait, saves no register.
[[gnu::noinline]] unsigned progress_another(ucp_worker_h worker, uint64_t site) {
  if (inject::is_armed && inject::is_starved(word(worker))) return 0;
  this_thread.other_worker = this_thread.worker;
  this_thread.worker = probe::is_on() ? transport.workers.find(word(worker)) : nullptr;
  count_progress(this_thread.worker);
  if (tape::EventSource* source = own_worker(word(worker))) {
    this_thread.worker = nullptr;  // so that the next call comes here too
    return progress_own_worker(*source, site);
  }
  return call_real(reinterpret_cast<decltype(&ucp_worker_progress)>(real_progress.get()), worker);
}

}  // namespace

ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                              const ucp_params_t* params, const ucp_config_t* config,
                              ucp_context_h* context_p) {
  RETURN_IF_INJECTED(ucs_status_t, Call::ucp_init, RANKTAPE_CALLER);
  const UcpCall call(Call::ucp_init, RANKTAPE_CALLER);
  if (call.is_recorded()) meet_ucx();
  const ucs_status_t status =
      FORWARD(ucp_init_version, api_major_version, api_minor_version, params, config, context_p);
  if (call.is_recorded())
    emit_rare(EventType::context_create, {status == UCS_OK ? word(*context_p) : 0, value(status)});
  return call.checked(status);
}

void ucp_cleanup(ucp_context_h context_p) {
  if (probe::is_on()) emit_rare(EventType::context_destroy, {word(context_p)});
  FORWARD(ucp_cleanup, context_p);
}

ucs_status_t ucp_worker_create(ucp_context_h context, const ucp_worker_params_t* params,
                               ucp_worker_h* worker_p) {
  RETURN_IF_INJECTED(ucs_status_t, Call::ucp_worker_create, RANKTAPE_CALLER);
  const UcpCall call(Call::ucp_worker_create, RANKTAPE_CALLER);
  if (call.is_recorded()) meet_ucx();
  const ucs_status_t status = FORWARD(ucp_worker_create, context, params, worker_p);
  if (call.is_recorded() && status == UCS_OK) {
    probe::add_object(transport.workers, word(*worker_p),
                      {probe::begin_life(call.site()), word(*worker_p), 0, 0});
    emit_rare(EventType::worker_create, {word(*worker_p)});
    if (call.is_outer()) note_own_worker(*worker_p, *params, call.site());
  }
  return call.checked(status);
}

void ucp_worker_destroy(ucp_worker_h worker) {
  RETURN_IF_INJECTED(void, Call::ucp_worker_destroy, RANKTAPE_CALLER);
  const UcpCall call(Call::ucp_worker_destroy, RANKTAPE_CALLER);
  if (probe::is_on()) {
    end_own_worker(worker);
    // Endpoints that are still open go with their worker.
    for (const tape::Endpoint& endpoint : probe::recorder.tape.endpoints)
      if (endpoint.worker == word(worker) && endpoint.life.ended == 0)
        note_close(reinterpret_cast<ucp_ep_h>(endpoint.handle));
    emit_rare(EventType::worker_destroy,
              {word(worker), probe::end_object(transport.workers, word(worker)).progress});
  }
  FORWARD(ucp_worker_destroy, worker);
}

unsigned ucp_worker_progress(ucp_worker_h worker) {
  const auto real = reinterpret_cast<decltype(&ucp_worker_progress)>(real_progress.if_resolved());
  // Open MPI has one worker for messages and another for windows, and polls them in turn.
  tape::Worker* entry = this_thread.worker;
  if (entry == nullptr || entry->handle != word(worker)) entry = this_thread.other_worker;
  if (inject::is_armed || real == nullptr || entry == nullptr || entry->handle != word(worker) ||
      entry->life.ended != 0) [[unlikely]]
    return progress_another(worker, RANKTAPE_CALLER);
  count_progress(entry);
  return real(worker);
}

ucs_status_t ucp_worker_get_address(ucp_worker_h worker, ucp_address_t** address_p,
                                    size_t* address_length_p) {
  const ucs_status_t status = FORWARD(ucp_worker_get_address, worker, address_p, address_length_p);
  if (status == UCS_OK) note_address(worker, *address_p);
  return status;
}

ucs_status_t ucp_worker_query(ucp_worker_h worker, ucp_worker_attr_t* attr) {
  const ucs_status_t status = FORWARD(ucp_worker_query, worker, attr);
  if (status == UCS_OK && (attr->field_mask & UCP_WORKER_ATTR_FIELD_ADDRESS) != 0)
    note_address(worker, attr->address);
  return status;
}

ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t* params, ucp_ep_h* ep_p) {
  RETURN_IF_INJECTED(ucs_status_t, Call::ucp_ep_create, RANKTAPE_CALLER, word(worker));
  const UcpCall call(Call::ucp_ep_create, RANKTAPE_CALLER);
  if (!call.is_recorded()) return FORWARD(ucp_ep_create, worker, params, ep_p);
  const tape::Life life = probe::begin_life(call.site());
  ucp_ep_params_t copy{};
  Lanes lanes{};
  Lanes* before = std::exchange(new_lanes, &lanes);
  const ucs_status_t status =
      while_attaching([&] { return FORWARD(ucp_ep_create, worker, with_errors_heard(params, copy), ep_p); });
  new_lanes = before;
  const uint64_t peer =
      (params->field_mask & UCP_EP_PARAM_FIELD_REMOTE_ADDRESS) != 0 ? worker_uuid(params->address) : 0;
  if (status != UCS_OK) return call.checked(status, peer);
  const tape::Endpoint endpoint{life, word(*ep_p), word(worker), peer, probe::intern_text(lanes.data())};
  probe::add_object(transport.endpoints, endpoint.handle, endpoint);
  emit_rare(EventType::endpoint_create, {endpoint.handle, peer, word(worker), endpoint.lanes});
  return status;
}

ucs_status_ptr_t ucp_ep_close_nbx(ucp_ep_h ep, const ucp_request_param_t* param) {
  return close_endpoint(ep, RANKTAPE_CALLER, [&] { return FORWARD(ucp_ep_close_nbx, ep, param); });
}

ucs_status_ptr_t ucp_ep_close_nb(ucp_ep_h ep, unsigned mode) {
  return close_endpoint(ep, RANKTAPE_CALLER, [&] { return FORWARD(ucp_ep_close_nb, ep, mode); });
}

ucs_status_ptr_t ucp_disconnect_nb(ucp_ep_h ep) {
  return close_endpoint(ep, RANKTAPE_CALLER, [&] { return FORWARD(ucp_disconnect_nb, ep); });
}

void ucp_ep_destroy(ucp_ep_h ep) {
  close_endpoint(ep, RANKTAPE_CALLER, [&] { FORWARD(ucp_ep_destroy, ep); });
}

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t* params, ucp_mem_h* memh_p) {
  RETURN_IF_INJECTED(ucs_status_t, Call::ucp_mem_map, RANKTAPE_CALLER);
  const UcpCall call(Call::ucp_mem_map, RANKTAPE_CALLER);
  const ucs_status_t status = FORWARD(ucp_mem_map, context, params, memh_p);
  if (!call.is_recorded()) return status;
  const probe::KeepErrno keep_errno;
  ucp_mem_attr_t region{.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH};
  const uint64_t handle = status == UCS_OK ? word(*memh_p) : 0;
  if (handle != 0) FORWARD(ucp_mem_query, *memh_p, &region);
  // The range that the caller asked for is more exact than the whole pages that UCX registers. But if UCX is
  // to allocate the memory, the caller's address is only a hint.
  const bool allocates = (params->field_mask & UCP_MEM_MAP_PARAM_FIELD_FLAGS) != 0 &&
                         (params->flags & UCP_MEM_MAP_ALLOCATE) != 0;
  if ((params->field_mask & UCP_MEM_MAP_PARAM_FIELD_ADDRESS) != 0 && !allocates)
    region.address = params->address;
  if ((params->field_mask & UCP_MEM_MAP_PARAM_FIELD_LENGTH) != 0) region.length = params->length;
  const tape::Mkey mkey{probe::begin_life(call.site()), handle, word(region.address), region.length};
  if (handle != 0) probe::add_object(transport.mkeys, handle, mkey);
  if (handle != 0) inject::offer_region(handle, word(context), revoke_mapping);
  if (handle != 0 && mkey.life.call == Call::shmem_init) add_symmetric_segment(mkey.address, mkey.bytes);
  emit_rare(EventType::mkey_register, {handle, mkey.address, mkey.bytes, value(status)});
  return call.checked(status, 0, mkey.bytes);
}

ucs_status_t ucp_mem_unmap(ucp_context_h context, ucp_mem_h memh) {
  RETURN_IF_INJECTED(ucs_status_t, Call::ucp_mem_unmap, RANKTAPE_CALLER);
  return inject::take_revoked(word(memh)) ? UCS_OK : unmap(context, memh, RANKTAPE_CALLER);
}

ucs_status_t ucp_ep_rkey_unpack(ucp_ep_h ep, const void* rkey_buffer, ucp_rkey_h* rkey_p) {
  RETURN_IF_INJECTED(ucs_status_t, Call::ucp_ep_rkey_unpack, RANKTAPE_CALLER);
  const UcpCall call(Call::ucp_ep_rkey_unpack, RANKTAPE_CALLER);
  if (!call.is_recorded()) return FORWARD(ucp_ep_rkey_unpack, ep, rkey_buffer, rkey_p);
  const ucs_status_t status =
      while_attaching([&] { return FORWARD(ucp_ep_rkey_unpack, ep, rkey_buffer, rkey_p); });
  const uint64_t peer = endpoint_of(ep).peer_uuid;
  const uint64_t handle = status == UCS_OK ? word(*rkey_p) : 0;
  if (handle != 0)
    probe::add_object(transport.mkeys, handle, {probe::begin_life(call.site()), handle, 0, 0, peer});
  emit_key(EventType::mkey_unpack, {handle, peer, word(ep), value(status)});
  return call.checked(status, peer);
}

void ucp_rkey_destroy(ucp_rkey_h rkey) {
  RETURN_IF_INJECTED(void, Call::ucp_rkey_destroy, RANKTAPE_CALLER);
  const UcpCall call(Call::ucp_rkey_destroy, RANKTAPE_CALLER);
  const tape::Mkey mkey = probe::is_on() ? probe::end_mkey(word(rkey), call.site()) : tape::Mkey{};
  if (mkey.handle != 0) emit_key(EventType::mkey_release, {mkey.handle, mkey.peer_uuid});
  const bool before = std::exchange(this_thread.releasing_key, true);
  FORWARD(ucp_rkey_destroy, rkey);
  this_thread.releasing_key = before;
}
