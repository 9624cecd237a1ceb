// UCP's flushes, from their beginning to the poll that finds them complete. Those polls end other requests
// too.
#include "preload/ucx/ucx.h"

using namespace ranktape;
using namespace ranktape::preload;
using ranktape::probe::this_thread;
using ranktape::probe::transport;
using ranktape::tape::EventType;

namespace {

[[gnu::always_inline]] inline void emit_flush(EventType type, const tape::Flush& flush, uint64_t time,
                                              ucs_status_t status = UCS_OK) {
  probe::emit({.time = time,
               .type = type,
               .layer = tape::Layer::ucp,
               .values = {flush.endpoint, flush.peer_uuid, flush.worker, value(status)}});
}

void end_flush(const void* request, ucs_status_t status) {
  const tape::Flush flush = probe::end_object(transport.flushes, word(request));
  if (flush.life.created != 0 && !tape::has_trait(flush.life.call, tape::kRemoteAccess))
    emit_flush(EventType::flush_end, flush, flush.life.ended, status);
}

// A flush that blocks is listed under the address of a local variable, and one that does not under its
// request.
template <typename Result, typename... Arguments>
Result record_flush(ucp_worker_h worker, ucp_ep_h endpoint, uint64_t site, Result (*real)(Arguments...),
                    std::type_identity_t<Arguments>... arguments) {
  if (this_thread.flushing || !is_recording()) return call_real(real, arguments...);
  const tape::Call name = endpoint != nullptr ? tape::Call::ucp_ep_flush : tape::Call::ucp_worker_flush;
  const tape::Endpoint& target = endpoint_of(endpoint);
  RETURN_IF_INJECTED(Result, name, site, worker != nullptr ? word(worker) : target.worker);
  const UcpCall call(name, site);
  constexpr bool blocks = std::is_same_v<Result, ucs_status_t>;
  const tape::Flush flush{probe::begin_life(site, tape::Layer::ucp, call.time()),
                          worker != nullptr ? word(worker) : target.worker, word(endpoint), target.peer_uuid};
  emit_flush(EventType::flush_begin, flush, flush.life.created);
  if constexpr (blocks) probe::add_object(transport.flushes, word(&flush), flush);
  this_thread.flushing = true;
  const auto result = call_real(real, arguments...);
  this_thread.flushing = false;
  if constexpr (blocks) {
    end_flush(&flush, result);
  } else if (UCS_PTR_IS_PTR(result)) {
    probe::add_object(transport.flushes, word(result), flush);
  } else {
    emit_flush(EventType::flush_end, flush, flush.life.created, UCS_PTR_RAW_STATUS(result));
    this_thread.idle_flush = flush.life.created;
  }
  return call.checked(result);
}

bool is_flush(void* request) { return probe::is_on() && transport.flushes.find(word(request)) != nullptr; }

template <typename... Arguments>
[[gnu::noinline]] ucs_status_t poll_perhaps_recorded(ucs_status_t (*real)(void*, Arguments...), void* request,
                                                     Arguments... arguments) {
  const ucs_status_t status = call_real(real, request, arguments...);
  if (status == UCS_INPROGRESS) return status;
  if (is_flush(request)) end_flush(request, status);
  end_message_request(request, true);
  return status;
}

bool has_no_requests() { return transport.flushes.empty() && transport.ucp_requests.empty(); }

// MPI spins on this while it waits for a message, so it must cost next to nothing while no request is on
// record.
template <typename... Arguments>
ucs_status_t poll_request(ucs_status_t (*real)(void*, Arguments...), void* request, Arguments... arguments) {
  return has_no_requests() ? call_real(real, request, arguments...)
                           : poll_perhaps_recorded(real, request, arguments...);
}

// A request may be freed while it is in progress, and the event then says so.
void note_freed(void* request, bool is_tested = false) {
  if (has_no_requests()) return;
  if (is_flush(request)) end_flush(request, FORWARD(ucp_request_check_status, request));
  end_message_request(request, is_tested);
}

}  // namespace

// A rank may close thousands of endpoints at once. Half a table of them is enough to tell why they do not
// finish.
void preload::note_closing(const tape::Endpoint& endpoint, void* request, uint64_t site) {
  if (transport.flushes.half_full()) return;
  const probe::KeepErrno keep_errno;
  const tape::Flush flush{probe::begin_life(site), endpoint.worker, endpoint.handle, endpoint.peer_uuid};
  emit_flush(EventType::flush_begin, flush, flush.life.created);
  probe::add_object(transport.flushes, word(request), flush);
}

ucs_status_t ucp_ep_flush(ucp_ep_h ep) {
  return record_flush(nullptr, ep, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_ep_flush), ep);
}

ucs_status_ptr_t ucp_ep_flush_nb(ucp_ep_h ep, unsigned flags, ucp_send_callback_t cb) {
  return record_flush(nullptr, ep, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_ep_flush_nb), ep, flags, cb);
}

ucs_status_ptr_t ucp_ep_flush_nbx(ucp_ep_h ep, const ucp_request_param_t* param) {
  return record_flush(nullptr, ep, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_ep_flush_nbx), ep, param);
}

ucs_status_t ucp_worker_flush(ucp_worker_h worker) {
  return record_flush(worker, nullptr, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_worker_flush), worker);
}

ucs_status_ptr_t ucp_worker_flush_nb(ucp_worker_h worker, unsigned flags, ucp_send_callback_t cb) {
  return record_flush(worker, nullptr, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_worker_flush_nb), worker, flags,
                      cb);
}

ucs_status_ptr_t ucp_worker_flush_nbx(ucp_worker_h worker, const ucp_request_param_t* param) {
  return record_flush(worker, nullptr, RANKTAPE_CALLER, RANKTAPE_REAL(ucp_worker_flush_nbx), worker, param);
}

ucs_status_t ucp_request_check_status(void* request) {
  return poll_request(RANKTAPE_REAL(ucp_request_check_status), request);
}

ucs_status_t ucp_request_test(void* request, ucp_tag_recv_info_t* info) {
  return poll_request(RANKTAPE_REAL(ucp_request_test), request, info);
}

ucs_status_t ucp_tag_recv_request_test(void* request, ucp_tag_recv_info_t* info) {
  return poll_request(RANKTAPE_REAL(ucp_tag_recv_request_test), request, info);
}

ucs_status_t ucp_stream_recv_request_test(void* request, size_t* length_p) {
  return poll_request(RANKTAPE_REAL(ucp_stream_recv_request_test), request, length_p);
}

int ucp_request_is_completed(void* request) {
  const int completed = FORWARD(ucp_request_is_completed, request);
  if (completed != 0) note_freed(request, true);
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
