// UCP: workers, endpoints, mkeys and flushes.
#pragma GCC visibility push(default)  // exports the wrappers, through their declarations
#include <ucp/api/ucp.h>
#pragma GCC visibility pop

#include <utility>

#include "preload/imports.h"
#include "preload/interpose.h"
#include "probe/events.h"
#include "probe/transport.h"

using namespace ranktape;
using ranktape::preload::word;
using ranktape::probe::this_thread;
using ranktape::probe::transport;
using ranktape::tape::EventType;

namespace {

// Calls the real function, or gives what stands for an error in its result type.
template <typename Result, typename... Parameters, typename... Arguments>
Result call_real(Result (*real)(Parameters...), Arguments... arguments) {
  if (real != nullptr) return real(arguments...);
  if constexpr (std::is_same_v<Result, ucs_status_t>) return UCS_ERR_UNSUPPORTED;
  if constexpr (std::is_pointer_v<Result>) return UCS_STATUS_PTR(UCS_ERR_UNSUPPORTED);
  return Result();
}

#define FORWARD(function, ...) call_real(RANKTAPE_REAL(function), __VA_ARGS__)

bool is_recording() { return probe::recorded_thread() != nullptr && probe::is_on(); }

uint64_t value(ucs_status_t status) { return static_cast<uint64_t>(static_cast<int64_t>(status)); }

void emit_rare(EventType type, const std::array<uint64_t, 4>& values) {
  probe::emit_rare({.type = type, .layer = tape::Layer::ucp, .values = values});
}

// Some versions of UCP unpack a key for every rendezvous message. Those are events like the message's own.
void emit(EventType type, const std::array<uint64_t, 4>& values) {
  const tape::Thread* thread = this_thread.entry;
  const tape::Role role = thread != nullptr && thread->inside != 0 ? tape::role(thread->call.call) : tape::Role::none;
  if (role < tape::Role::send || role > tape::Role::to_root) return emit_rare(type, values);
  probe::emit({.type = type, .layer = tape::Layer::ucp, .values = values});
}

// An address begins with a header byte that holds its version. Version 2 has a byte of flags after that.
uint64_t worker_uuid(const ucp_address_t* address) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(address);
  uint64_t uuid = 0;
  if (bytes != nullptr && (bytes[0] & 0xf) <= 1) std::memcpy(&uuid, bytes + 1 + (bytes[0] & 0xf), sizeof uuid);
  return uuid;
}

void note_address(ucp_worker_h worker, const ucp_address_t* address) {
  tape::Worker* entry = probe::is_on() ? transport.workers.find(word(worker)) : nullptr;
  if (entry != nullptr) entry->uuid = worker_uuid(address);
}

tape::Endpoint endpoint_of(ucp_ep_h endpoint) {
  const tape::Endpoint* entry = transport.endpoints.find(word(endpoint));
  return entry != nullptr ? *entry : tape::Endpoint{};
}

// One close passes through up to three public functions. Only the first finds the endpoint.
void note_close(ucp_ep_h endpoint) {
  if (!probe::is_on()) return;
  const tape::Endpoint closed = probe::end_object(transport.endpoints, word(endpoint));
  if (closed.handle != 0) emit_rare(EventType::endpoint_close, {closed.handle, closed.peer_uuid, closed.worker});
}

template <typename Call>
ucs_status_t while_attaching(Call call) {
  const bool before = std::exchange(this_thread.attaching, true);
  const ucs_status_t status = call();
  this_thread.attaching = before;
  return status;
}

void emit_flush(EventType type, const tape::Flush& flush, uint64_t time, ucs_status_t status = UCS_OK) {
  probe::emit({.time = time,
               .type = type,
               .layer = tape::Layer::ucp,
               .values = {flush.endpoint, flush.peer_uuid, flush.worker, value(status)}});
}

void end_flush(const void* request, ucs_status_t status) {
  const tape::Flush flush = probe::end_object(transport.flushes, word(request));
  if (flush.life.created != 0) emit_flush(EventType::flush_end, flush, flush.life.ended, status);
}

// A flush that blocks is listed under the address of a local variable, and one that does not under its request.
template <typename Call>
auto record_flush(ucp_worker_h worker, ucp_ep_h endpoint, uint64_t site, Call call) {
  if (this_thread.flushing || !is_recording()) return call();
  constexpr bool blocks = std::is_same_v<decltype(call()), ucs_status_t>;
  const tape::Endpoint target = endpoint_of(endpoint);
  const tape::Flush flush{probe::begin_life(site), worker != nullptr ? word(worker) : target.worker, word(endpoint),
                          target.peer_uuid};
  emit_flush(EventType::flush_begin, flush, flush.life.created);
  if constexpr (blocks) probe::add_object(transport.flushes, word(&flush), flush);
  this_thread.flushing = true;
  const auto result = call();
  this_thread.flushing = false;
  if constexpr (blocks) {
    end_flush(&flush, result);
  } else if (UCS_PTR_IS_PTR(result)) {
    probe::add_object(transport.flushes, word(result), flush);
  } else {
    emit_flush(EventType::flush_end, flush, flush.life.created, UCS_PTR_RAW_STATUS(result));
  }
  return result;
}

bool is_flush(void* request) {
  return probe::is_on() && !transport.flushes.empty() && transport.flushes.find(word(request)) != nullptr;
}

ucs_status_t note_polled(void* request, ucs_status_t status) {
  if (status != UCS_INPROGRESS && is_flush(request)) end_flush(request, status);
  return status;
}

// A request may be freed while it is in progress, and the event then says so.
void note_freed(void* request) {
  if (is_flush(request)) end_flush(request, FORWARD(ucp_request_check_status, request));
}

}  // namespace

ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version, const ucp_params_t* params,
                              const ucp_config_t* config, ucp_context_h* context_p) {
  if (is_recording()) preload::hook_imports();
  return FORWARD(ucp_init_version, api_major_version, api_minor_version, params, config, context_p);
}

ucs_status_t ucp_worker_create(ucp_context_h context, const ucp_worker_params_t* params, ucp_worker_h* worker_p) {
  const bool recording = is_recording();
  if (recording) preload::hook_imports();
  const ucs_status_t status = FORWARD(ucp_worker_create, context, params, worker_p);
  if (recording && status == UCS_OK) {
    probe::add_object(transport.workers, word(*worker_p), {probe::begin_life(RANKTAPE_CALLER), word(*worker_p), 0, 0});
    emit_rare(EventType::worker_create, {word(*worker_p)});
  }
  return status;
}

void ucp_worker_destroy(ucp_worker_h worker) {
  if (probe::is_on()) {
    // Endpoints that are still open go with their worker.
    for (const tape::Endpoint& endpoint : probe::recorder.tape.endpoints)
      if (endpoint.worker == word(worker) && endpoint.life.ended == 0)
        note_close(reinterpret_cast<ucp_ep_h>(endpoint.handle));
    emit_rare(EventType::worker_destroy, {word(worker), probe::end_object(transport.workers, word(worker)).progress});
  }
  FORWARD(ucp_worker_destroy, worker);
}

unsigned ucp_worker_progress(ucp_worker_h worker) {
  if (tape::Worker* entry = probe::is_on() ? transport.workers.find(word(worker)) : nullptr; entry != nullptr)
    entry->progress++;
  return FORWARD(ucp_worker_progress, worker);
}

ucs_status_t ucp_worker_get_address(ucp_worker_h worker, ucp_address_t** address_p, size_t* address_length_p) {
  const ucs_status_t status = FORWARD(ucp_worker_get_address, worker, address_p, address_length_p);
  if (status == UCS_OK) note_address(worker, *address_p);
  return status;
}

ucs_status_t ucp_worker_query(ucp_worker_h worker, ucp_worker_attr_t* attr) {
  const ucs_status_t status = FORWARD(ucp_worker_query, worker, attr);
  if (status == UCS_OK && (attr->field_mask & UCP_WORKER_ATTR_FIELD_ADDRESS) != 0) note_address(worker, attr->address);
  return status;
}

ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t* params, ucp_ep_h* ep_p) {
  if (!is_recording()) return FORWARD(ucp_ep_create, worker, params, ep_p);
  const tape::Life life = probe::begin_life(RANKTAPE_CALLER);
  const ucs_status_t status = while_attaching([&] { return FORWARD(ucp_ep_create, worker, params, ep_p); });
  const uint64_t peer = (params->field_mask & UCP_EP_PARAM_FIELD_REMOTE_ADDRESS) != 0 ? worker_uuid(params->address) : 0;
  const uint64_t handle = status == UCS_OK ? word(*ep_p) : 0;
  if (handle != 0) probe::add_object(transport.endpoints, handle, {life, handle, word(worker), peer});
  emit_rare(EventType::endpoint_create, {handle, peer, word(worker), value(status)});
  return status;
}

ucs_status_ptr_t ucp_ep_close_nbx(ucp_ep_h ep, const ucp_request_param_t* param) {
  note_close(ep);
  return FORWARD(ucp_ep_close_nbx, ep, param);
}

ucs_status_ptr_t ucp_ep_close_nb(ucp_ep_h ep, unsigned mode) {
  note_close(ep);
  return FORWARD(ucp_ep_close_nb, ep, mode);
}

ucs_status_ptr_t ucp_disconnect_nb(ucp_ep_h ep) {
  note_close(ep);
  return FORWARD(ucp_disconnect_nb, ep);
}

void ucp_ep_destroy(ucp_ep_h ep) {
  note_close(ep);
  FORWARD(ucp_ep_destroy, ep);
}

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t* params, ucp_mem_h* memh_p) {
  const bool recording = is_recording();
  const ucs_status_t status = FORWARD(ucp_mem_map, context, params, memh_p);
  if (!recording) return status;
  const probe::KeepErrno keep_errno;
  ucp_mem_attr_t region{.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH};
  const uint64_t handle = status == UCS_OK ? word(*memh_p) : 0;
  if (handle != 0) FORWARD(ucp_mem_query, *memh_p, &region);
  // What the caller asked for is tighter than the pages that UCX registers.
  if ((params->field_mask & UCP_MEM_MAP_PARAM_FIELD_ADDRESS) != 0 && params->address != nullptr)
    region.address = params->address;
  if ((params->field_mask & UCP_MEM_MAP_PARAM_FIELD_LENGTH) != 0) region.length = params->length;
  if (handle != 0)
    probe::add_object(transport.mkeys, handle,
                      {probe::begin_life(RANKTAPE_CALLER), handle, word(region.address), region.length, 0});
  emit_rare(EventType::mkey_register, {handle, word(region.address), region.length, value(status)});
  return status;
}

ucs_status_t ucp_mem_unmap(ucp_context_h context, ucp_mem_h memh) {
  if (probe::is_on()) {
    const tape::Mkey mkey = probe::end_object(transport.mkeys, word(memh));
    emit_rare(EventType::mkey_deregister, {word(memh), mkey.address, mkey.bytes});
  }
  return FORWARD(ucp_mem_unmap, context, memh);
}

ucs_status_t ucp_ep_rkey_unpack(ucp_ep_h ep, const void* rkey_buffer, ucp_rkey_h* rkey_p) {
  if (!is_recording()) return FORWARD(ucp_ep_rkey_unpack, ep, rkey_buffer, rkey_p);
  const ucs_status_t status = while_attaching([&] { return FORWARD(ucp_ep_rkey_unpack, ep, rkey_buffer, rkey_p); });
  const uint64_t peer = endpoint_of(ep).peer_uuid;
  const uint64_t handle = status == UCS_OK ? word(*rkey_p) : 0;
  if (handle != 0) probe::add_object(transport.mkeys, handle, {probe::begin_life(RANKTAPE_CALLER), handle, 0, 0, peer});
  emit(EventType::mkey_unpack, {handle, peer, word(ep), value(status)});
  return status;
}

void ucp_rkey_destroy(ucp_rkey_h rkey) {
  const tape::Mkey mkey = probe::is_on() ? probe::end_object(transport.mkeys, word(rkey)) : tape::Mkey{};
  if (mkey.handle != 0) emit(EventType::mkey_release, {mkey.handle, mkey.peer_uuid});
  FORWARD(ucp_rkey_destroy, rkey);
}

ucs_status_t ucp_ep_flush(ucp_ep_h ep) {
  return record_flush(nullptr, ep, RANKTAPE_CALLER, [&] { return FORWARD(ucp_ep_flush, ep); });
}

ucs_status_ptr_t ucp_ep_flush_nb(ucp_ep_h ep, unsigned flags, ucp_send_callback_t cb) {
  return record_flush(nullptr, ep, RANKTAPE_CALLER, [&] { return FORWARD(ucp_ep_flush_nb, ep, flags, cb); });
}

ucs_status_ptr_t ucp_ep_flush_nbx(ucp_ep_h ep, const ucp_request_param_t* param) {
  return record_flush(nullptr, ep, RANKTAPE_CALLER, [&] { return FORWARD(ucp_ep_flush_nbx, ep, param); });
}

ucs_status_t ucp_worker_flush(ucp_worker_h worker) {
  return record_flush(worker, nullptr, RANKTAPE_CALLER, [&] { return FORWARD(ucp_worker_flush, worker); });
}

ucs_status_ptr_t ucp_worker_flush_nb(ucp_worker_h worker, unsigned flags, ucp_send_callback_t cb) {
  return record_flush(worker, nullptr, RANKTAPE_CALLER, [&] { return FORWARD(ucp_worker_flush_nb, worker, flags, cb); });
}

ucs_status_ptr_t ucp_worker_flush_nbx(ucp_worker_h worker, const ucp_request_param_t* param) {
  return record_flush(worker, nullptr, RANKTAPE_CALLER, [&] { return FORWARD(ucp_worker_flush_nbx, worker, param); });
}

ucs_status_t ucp_request_check_status(void* request) {
  return note_polled(request, FORWARD(ucp_request_check_status, request));
}

ucs_status_t ucp_request_test(void* request, ucp_tag_recv_info_t* info) {
  return note_polled(request, FORWARD(ucp_request_test, request, info));
}

int ucp_request_is_completed(void* request) {
  const int completed = FORWARD(ucp_request_is_completed, request);
  if (completed != 0) note_freed(request);
  return completed;
}

void ucp_request_free(void* request) {
  note_freed(request);
  FORWARD(ucp_request_free, request);
}

void ucp_request_release(void* request) {
  note_freed(request);
  FORWARD(ucp_request_release, request);
}
