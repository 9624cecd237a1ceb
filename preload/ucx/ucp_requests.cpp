// What the program asks of the workers that it made itself: sends, receives, probes and handlers of active
// messages.
//
// Callbacks are left as they are. Whether a request has completed is asked of UCP, when the worker has
// nothing else to do.
#include "preload/ucx/ucx.h"

using namespace ranktape;
using namespace ranktape::preload;
using ranktape::probe::transport;
using ranktape::tape::MessageKind;

namespace {

// The key is odd, unlike the address by which a request is known.
uint64_t handler_key(ucp_worker_h worker, unsigned id) { return mix(word(worker), id) | 1; }

void add_request(tape::EventSource& source, uint64_t key, const tape::UcpRequest& request) {
  probe::end_object(transport.ucp_requests, key);  // the caller may use its memory again without a test
  if (tape::UcpRequest* entry = transport.ucp_requests.add(key)) return probe::publish(*entry, request);
  source.has_untracked_requests = 1;
}

void note_handler(ucp_worker_h worker, unsigned id, bool is_set, uint64_t site) {
  tape::EventSource* source = own_worker(word(worker));
  if (source == nullptr) return;
  const tape::UcpRequest earlier = probe::end_object(transport.ucp_requests, handler_key(worker, id));
  if (!is_set) return;
  add_request(*source, handler_key(worker, id),
              {.life = probe::begin_life(site),
               .worker = word(worker),
               .tag = id,
               .mask = UINT64_MAX,
               .progress = earlier.worker != 0 ? earlier.progress : source->event,
               .kind = MessageKind::active});
  emit_rare(tape::EventType::handler_set, {word(worker), id, site});
}

void note_send(const tape::Endpoint& endpoint, const UcpMessage& message) {
  const tape::Operation& call = probe::current_call(*probe::this_thread.entry);
  const std::span<tape::UcpSend> sends = probe::recorder.tape.ucp_sends;
  const uint64_t hash = mix(mix(endpoint.handle, message.tag), static_cast<uint64_t>(message.kind));
  probe::publish(sends[hash & (sends.size() - 1)],
                 {call.since, call.site, endpoint.worker, endpoint.peer_uuid, message.tag, message.kind});
}

bool has_parameter(const ucp_request_param_t* param, uint32_t field) {
  return param != nullptr && (param->op_attr_mask & field) != 0;
}

}  // namespace

tape::EventSource* preload::note_message(uint64_t through, const UcpMessage& message) {
  const bool is_on_worker = message.kind == MessageKind::tagged && !message.is_send;
  const tape::Endpoint& endpoint = endpoint_of(is_on_worker ? nullptr : reinterpret_cast<ucp_ep_h>(through));
  tape::EventSource* source = own_worker(is_on_worker ? through : endpoint.worker);
  if (source == nullptr) return nullptr;
  source->received.time = 0;
  source->is_changed = 1;
  if (message.is_send) note_send(endpoint, message);
  if (is_on_worker) {
    source->polled.time = 0;
    source->has_unexpected = 0;
  }
  return source;
}

void preload::note_message_request(tape::EventSource& source, uint64_t through, const UcpMessage& message,
                                   const ucp_request_param_t* param, void* request) {
  if (UCS_PTR_IS_ERR(request) || !probe::is_on()) return;
  if (message.kind == MessageKind::tagged) source.uses_tags = 1;
  const tape::Operation& call = probe::current_call(*probe::this_thread.entry);
  const auto tid = static_cast<uint32_t>(probe::thread_id());
  if (request == nullptr) {
    if (!message.is_send) source.received = {call.since, call.site, tid};
    return;
  }
  // The caller's memory may be gone at any time, so only the caller's own test tells that it is complete.
  const bool is_in_callers_memory = has_parameter(param, UCP_OP_ATTR_FIELD_REQUEST);
  if (is_in_callers_memory && has_parameter(param, UCP_OP_ATTR_FIELD_CALLBACK)) {
    source.has_untracked_requests = 1;
    return;
  }
  const bool is_complete = FORWARD(ucp_request_check_status, request) != UCS_INPROGRESS;
  add_request(source, word(request),
              {.life = {.created = call.since,
                        .site = call.site,
                        .call = call.call,
                        .layer = tape::Layer::ucp,
                        .tid = tid},
               .worker = source.handle,
               .peer_uuid = endpoint_of(reinterpret_cast<ucp_ep_h>(through)).peer_uuid,
               .tag = message.kind != MessageKind::stream ? message.tag : 0,
               .mask = message.mask,
               .kind = message.kind,
               .is_send = message.is_send,
               .is_complete = is_complete,
               .is_in_callers_memory = is_in_callers_memory});
}

void preload::end_message_request(void* request, bool is_tested) {
  if (!probe::is_on() || transport.ucp_requests.find(word(request)) == nullptr) return;
  const tape::UcpRequest ended = probe::end_object(transport.ucp_requests, word(request));
  tape::EventSource* source = ended.is_send == 0 && !is_tested ? own_worker(ended.worker) : nullptr;
  if (source == nullptr) return;
  const ucs_status_t status = FORWARD(ucp_request_check_status, request);
  // A receive that is freed early still takes a message.
  if (status == UCS_INPROGRESS) source->has_untracked_requests = 1;
  // Its callback may have freed it, which does not show that the waiting thread knows.
  if (status == UCS_OK) source->received = {ended.life.created, ended.life.site, ended.life.tid};
}

void preload::end_requests_of(const tape::EventSource& source) {
  transport.ucp_requests.for_each([&](uint64_t key, const tape::UcpRequest& request) {
    if (request.worker == source.handle) probe::end_object(transport.ucp_requests, key);
  });
}

// A request that another thread frees meanwhile goes back to the worker's pool, and can still be read.
void preload::review_requests(const tape::EventSource& source) {
  if (source.is_changed == 0 || transport.ucp_requests.empty()) return;
  transport.ucp_requests.for_each([&](uint64_t key, tape::UcpRequest& request) {
    // While another thread reuses an entry, its key and its contents may not belong together.
    if (key % 2 != 0 || request.worker != source.handle || request.life.ended != 0 ||
        request.is_complete != 0 || request.is_in_callers_memory != 0 ||
        FORWARD(ucp_request_check_status, reinterpret_cast<void*>(key)) == UCS_INPROGRESS)
      return;
    request.progress = source.event;
    request.is_complete = 1;
  });
}

void preload::review_worker(tape::EventSource& source) {
  if (source.is_changed == 0) return;
  const probe::KeepErrno keep_errno;
  review_requests(source);
  source.is_changed = 0;
  // UCP logs an error for a probe of a worker that has no tags. This probe takes nothing.
  if (source.uses_tags == 0) return;
  ucp_tag_recv_info_t found{};
  const auto probe_tag = RANKTAPE_REAL(ucp_tag_probe_nb);
  const bool has_unexpected = probe_tag != nullptr && probe_tag(reinterpret_cast<ucp_worker_h>(source.handle),
                                                                0, 0, 0, &found) != nullptr;
  source.unexpected_tag = found.sender_tag;
  source.has_unexpected = has_unexpected ? 1 : 0;
}

ucp_tag_message_h ucp_tag_probe_nb(ucp_worker_h worker, ucp_tag_t tag, ucp_tag_t tag_mask, int remove,
                                   ucp_tag_recv_info_t* info) {
  const auto real = RANKTAPE_REAL(ucp_tag_probe_nb);
  if (real == nullptr) return nullptr;
  tape::EventSource* source = own_worker(word(worker));
  if (source == nullptr) return real(worker, tag, tag_mask, remove, info);
  ucp_tag_message_h message = real(worker, tag, tag_mask, remove, info);
  source->uses_tags = 1;
  source->received.time = 0;
  source->probe_tag = tag;
  source->probe_mask = tag_mask;
  source->polled = message == nullptr ? step_at(RANKTAPE_CALLER) : tape::Step{};
  if (message != nullptr && remove != 0) {
    source->has_unexpected = 0;
    source->is_changed = 1;
  }
  return message;
}

ucs_status_t ucp_worker_set_am_recv_handler(ucp_worker_h worker, const ucp_am_handler_param_t* param) {
  const ucs_status_t status = FORWARD(ucp_worker_set_am_recv_handler, worker, param);
  if (status == UCS_OK) note_handler(worker, param->id, param->cb != nullptr, RANKTAPE_CALLER);
  return status;
}

ucs_status_t ucp_worker_set_am_handler(ucp_worker_h worker, uint16_t id, ucp_am_callback_t cb, void* arg,
                                       uint32_t flags) {
  const ucs_status_t status = FORWARD(ucp_worker_set_am_handler, worker, id, cb, arg, flags);
  if (status == UCS_OK) note_handler(worker, id, cb != nullptr, RANKTAPE_CALLER);
  return status;
}
