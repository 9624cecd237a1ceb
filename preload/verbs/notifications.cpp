// Verbs: arming completion queues, and taking and acknowledging their events and those of other objects.
#include "preload/verbs/verbs.h"

namespace ranktape::preload {
namespace {

using tape::Call;
using tape::EventType;
using tape::SourceKind;

// A completion queue may have asynchronous events too, which are counted apart.
uint64_t source_key(SourceKind kind, const void* object) {
  return word(object) + (kind == SourceKind::completion_queue ? 0 : 1);
}

tape::EventSource* source_of(SourceKind kind, const void* object) {
  return probe::is_on() ? probe::transport.event_sources.find(source_key(kind, object)) : nullptr;
}

tape::EventSource* add_source(SourceKind kind, const void* object, const tape::Life& life, uint64_t channel) {
  probe::end_object(probe::transport.event_sources, source_key(kind, object));
  tape::EventSource* source = probe::transport.event_sources.add(source_key(kind, object));
  if (source != nullptr)
    probe::publish(*source, {.life = life, .handle = word(object), .channel = channel, .kind = kind});
  return source;
}

void count_event(tape::EventSource& source, uint64_t site) {
  source.event = step_at(site);
  __atomic_add_fetch(&source.events, 1, __ATOMIC_RELAXED);
}

// This comes before the real call, after which the object may be gone.
void note_acknowledged(SourceKind kind, const void* object, unsigned count, uint64_t site) {
  tape::EventSource* source = object != nullptr ? source_of(kind, object) : nullptr;
  if (source == nullptr) return;
  probe::emit({.type = EventType::event_acknowledge, .layer = kVerbs, .values = {word(object), count, site}});
  if (__atomic_add_fetch(&source->acknowledged, count, __ATOMIC_RELAXED) == source->events &&
      kind != SourceKind::completion_queue)
    probe::end_object(probe::transport.event_sources, source_key(kind, object));
}

// Null for an event of a port or a device, which nothing waits for.
const void* object_of(const ibv_async_event& event) {
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR: return event.element.cq;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED: return event.element.qp;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED: return event.element.srq;
    default: return nullptr;
  }
}

// It is noted before the real call, because another thread may take the event at once.
int arm_queue(decltype(ibv_context_ops::req_notify_cq) real, TableCaller caller, ibv_cq* queue,
              int solicited_only) {
  if (tape::EventSource* source = source_of(SourceKind::completion_queue, queue)) {
    const bool is_armed_for_all =
        source->arming == tape::Arming::armed && source->armed.time > source->event.time;
    source->armed = step_at(caller.site(queue));
    source->arming =
        solicited_only != 0 && !is_armed_for_all ? tape::Arming::solicited_only : tape::Arming::armed;
    source->arms++;
    source->is_emptied = 0;
    probe::emit({.time = source->armed.time,
                 .type = EventType::queue_arm,
                 .layer = kVerbs,
                 .values = {word(queue), solicited_only != 0 ? 1U : 0U, source->armed.site}});
  }
  return real(queue, solicited_only);
}

}  // namespace

void patch_arming(ibv_context& context) { patch_verbs<arm_queue>(context.ops.req_notify_cq); }

void note_completion_queue(const ibv_cq& queue, uint64_t site) {
  // Where the device's table is not patched, the arming would go unseen.
  if (queue.channel == nullptr || !probe::is_on() || !verbs.is_started ||
      verbs.devices.find(word(queue.context)) == nullptr)
    return;
  const tape::Life life = probe::begin_life(site, kVerbs);
  if (tape::layer_of(life.call) != kVerbs) return;
  const probe::KeepErrno keep_errno;
  uint64_t channel = channels_of(queue.channel->fd);
  // A sleep on a channel can be judged only if all its queues are known.
  static constinit bool has_overflowed = false;
  if (channel == 0 && !has_overflowed) channel = open_channel(nullptr);
  if (add_source(SourceKind::completion_queue, &queue, life, channel) == nullptr || channel == 0) {
    has_overflowed = true;
    return forget_descriptors(channel);
  }
  watch_descriptor(queue.channel->fd, channel);
}

void end_completion_queue(const ibv_cq* queue, uint64_t destroyed) {
  const tape::EventSource* source = source_of(SourceKind::completion_queue, queue);
  if (source != nullptr && source->life.created < destroyed)
    probe::end_object(probe::transport.event_sources, word(queue));
}

void note_queue_polled(const ibv_cq& queue, bool is_emptied, uint64_t site) {
  if (tape::EventSource* source = source_of(SourceKind::completion_queue, &queue)) {
    source->polled = step_at(site);
    source->is_emptied |= is_emptied ? 1 : 0;
  }
}

void note_event_taken(SourceKind kind, const void* object, std::string_view name, uint64_t site) {
  if (object == nullptr || is_of_library(site)) return;
  tape::EventSource* source = source_of(kind, object);
  if (source == nullptr) source = add_source(kind, object, probe::begin_life(site, kVerbs), 0);
  if (source == nullptr) return;
  source->last_event = probe::intern_text(name);
  count_event(*source, site);
}

void note_async_event_taken(const ibv_async_event& event, std::string_view name, uint64_t site) {
  note_event_taken(SourceKind::async_events, object_of(event), name, site);
}

}  // namespace ranktape::preload

using namespace ranktape;
using namespace ranktape::preload;

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  if (const uint64_t own = channel->refcnt == 0 ? channels_of(channel->fd) : 0; own != 0) close_channel(own);
  return VERBS_FORWARD(ibv_destroy_comp_channel, "IBVERBS_1.0", channel);
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  if (inject::before(Call::ibv_get_cq_event, RANKTAPE_CALLER) == inject::Verdict::fail)
    return failure<int>(EIO), -1;
  const VerbsCall call(Call::ibv_get_cq_event, RANKTAPE_CALLER);
  call.waits_on(channels_of(channel->fd));
  const int result = VERBS_FORWARD(ibv_get_cq_event, "IBVERBS_1.1", channel, cq, cq_context);
  if (tape::EventSource* source = result == 0 ? source_of(SourceKind::completion_queue, *cq) : nullptr) {
    count_event(*source, call.site());
    probe::emit({.time = source->event.time,
                 .type = EventType::queue_event,
                 .layer = kVerbs,
                 .values = {word(*cq), call.site()}});
  }
  return result;
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned int nevents) {
  note_acknowledged(SourceKind::completion_queue, cq, nevents, RANKTAPE_CALLER);
  VERBS_FORWARD(ibv_ack_cq_events, "IBVERBS_1.1", cq, nevents);
}

void ibv_ack_async_event(ibv_async_event* event) {
  note_acknowledged(SourceKind::async_events, object_of(*event), 1, RANKTAPE_CALLER);
  VERBS_FORWARD(ibv_ack_async_event, "IBVERBS_1.1", event);
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  if (event != nullptr)
    note_acknowledged(SourceKind::connection_events, owner_of(*event), 1, RANKTAPE_CALLER);
  return VERBS_FORWARD(rdma_ack_cm_event, "RDMACM_1.0", event);
}

int rdma_destroy_id(rdma_cm_id* id) {
  if (const auto verdict = inject::before(Call::rdma_destroy_id, RANKTAPE_CALLER);
      verdict != inject::Verdict::proceed)
    return verdict == inject::Verdict::fail ? (failure<int>(EIO), -1) : 0;
  const VerbsCall call(Call::rdma_destroy_id, RANKTAPE_CALLER);
  call.waits_on(word(id));
  return VERBS_FORWARD(rdma_destroy_id, "RDMACM_1.0", id);
}
