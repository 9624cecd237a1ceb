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
[[gnu::noinline]] Result any_flush(ucp_worker_h worker, ucp_ep_h endpoint, uint64_t site,
                                   Result (*real)(Arguments...),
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

// For a flush below a call of MPI that has not completed at once. It has its cell already.
[[gnu::noinline]] void* note_unfinished(const tape::Cell& cell, uint64_t site, void* result) {
  const auto [endpoint, peer_uuid, worker] = cell.words;
  const tape::Flush flush{probe::begin_life(site), worker, endpoint, peer_uuid};
  if (UCS_PTR_IS_PTR(result)) {
    probe::add_object(transport.flushes, word(result), flush);
    return result;
  }
  emit_flush(EventType::flush_end, flush, flush.life.created, UCS_PTR_RAW_STATUS(result));
  return UcpCall(endpoint != 0 ? tape::Call::ucp_ep_flush : tape::Call::ucp_worker_flush, site)
      .checked(result);
}

template <typename Subject>
ucp_worker_h worker_in(Subject subject) {
  if constexpr (std::is_same_v<Subject, ucp_worker_h>) return subject;
  return nullptr;
}

template <typename Subject>
ucp_ep_h endpoint_in(Subject subject) {
  if constexpr (std::is_same_v<Subject, ucp_ep_h>) return subject;
  return nullptr;
}

// Out of line, so that a flush that UCP builds on another saves no register.
template <typename Real, typename Subject, typename... Arguments>
[[gnu::noinline, gnu::flatten]] void* flush_as_step(Subject subject, Arguments... arguments) {
  using tape::Cell, tape::CellKind;
  const uint64_t site = detoured.caller.site;
  const tape::Endpoint& target = endpoint_of(endpoint_in(subject));
  Cell& cell =
      probe::write_cell(Cell::head_of(CellKind::flush_begun), word(endpoint_in(subject)), target.peer_uuid,
                        worker_in(subject) != nullptr ? word(subject) : target.worker);
  this_thread.flushing = true;
  void* result = Real()().if_resolved()(subject, arguments...);
  this_thread.flushing = false;
  if (result != nullptr) [[unlikely]]
    return note_unfinished(cell, site, result);
  tape::store(cell.head, Cell::head_of(CellKind::flush_done));
  this_thread.idle_flush = this_thread.latest;
  return nullptr;
}

// `subject` is a worker or an endpoint. Nearly all flushes are made by MPI or OpenSHMEM and complete at once,
// and then only need a cell.
template <typename Real, typename Subject, typename... Arguments>
auto record_flush(Real symbol, Caller caller, Subject subject, Arguments... arguments) {
  const auto real = symbol().if_resolved();
  if (real != nullptr && this_thread.flushing) return real(subject, arguments...);
  if constexpr (std::is_pointer_v<decltype(real(subject, arguments...))>) {
    if (real != nullptr && may_write_step(caller.frame)) [[likely]] {
      detoured.caller.site = caller.site;
      return flush_as_step<Real>(subject, arguments...);
    }
  }
  const auto record_in_full = [](uint64_t site, Subject first, Arguments... rest) {
    return any_flush(worker_in(first), endpoint_in(first), site, Real()().get(), first, rest...);
  };
  return detour(record_in_full, caller.site, subject, arguments...);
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
  return record_flush(RANKTAPE_REAL_SYMBOL(ucp_ep_flush), {RANKTAPE_CALLER, RANKTAPE_FRAME}, ep);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_ep_flush_nb(ucp_ep_h ep, unsigned flags, ucp_send_callback_t cb) {
  return record_flush(RANKTAPE_REAL_SYMBOL(ucp_ep_flush_nb), {RANKTAPE_CALLER, RANKTAPE_FRAME}, ep, flags,
                      cb);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_ep_flush_nbx(ucp_ep_h ep, const ucp_request_param_t* param) {
  return record_flush(RANKTAPE_REAL_SYMBOL(ucp_ep_flush_nbx), {RANKTAPE_CALLER, RANKTAPE_FRAME}, ep, param);
}

ucs_status_t ucp_worker_flush(ucp_worker_h worker) {
  return record_flush(RANKTAPE_REAL_SYMBOL(ucp_worker_flush), {RANKTAPE_CALLER, RANKTAPE_FRAME}, worker);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_worker_flush_nb(ucp_worker_h worker, unsigned flags,
                                                      ucp_send_callback_t cb) {
  return record_flush(RANKTAPE_REAL_SYMBOL(ucp_worker_flush_nb), {RANKTAPE_CALLER, RANKTAPE_FRAME}, worker,
                      flags, cb);
}

[[gnu::flatten]] ucs_status_ptr_t ucp_worker_flush_nbx(ucp_worker_h worker,
                                                       const ucp_request_param_t* param) {
  return record_flush(RANKTAPE_REAL_SYMBOL(ucp_worker_flush_nbx), {RANKTAPE_CALLER, RANKTAPE_FRAME}, worker,
                      param);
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
