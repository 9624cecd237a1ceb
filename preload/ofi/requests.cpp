// The posts of libfabric that a thread may be waiting for: the program's own, and any that was refused.
#include "preload/ofi/ofi.h"

namespace ranktape::preload {
namespace {

using tape::Call;

uint64_t request_key(uint64_t queue, uint64_t context) { return mix(queue, context) | 1; }
uint64_t refusal_key() { return word(&refused_post); }

tape::Flush request_of(const FabricObject& endpoint, const FabricPost& post, uint64_t site) {
  const uint64_t peer = endpoint.endpoint_to(post.peer);
  return {.life = probe::begin_life(site, kOfi),
          .worker = endpoint.domain.handle,
          .endpoint = peer,
          .peer_uuid = peer_uuid_of(peer),
          .address = post.address,
          .key = post.key,
          .bytes = post.bytes,
          .post = post.call};
}

uint64_t counted_as(Call call) {
  if (call == Call::fi_write || call == Call::fi_atomic) return FI_WRITE;
  if (call == Call::fi_read || call == Call::fi_fetch_atomic) return FI_READ;
  return tape::is_fabric_receive(call) ? FI_RECV : FI_SEND;
}

}  // namespace

// A completion names its post. A counter does not, so only the latest post to each peer is kept for that.
uint64_t add_fabric_request(const FabricObject& endpoint, const FabricPost& post, uint64_t site) {
  const bool receives = tape::is_fabric_receive(post.call);
  const bool is_reported =
      (post.flags & FI_COMPLETION) != 0 || (!endpoint.is_selective && post.context != kInjected);
  const bool is_counted = !receives && (endpoint.counted & counted_as(post.call)) != 0;
  const uint64_t queue = is_counted     ? endpoint.counter
                         : !is_reported ? 0
                         : receives     ? endpoint.receive_queue
                                        : endpoint.send_queue;
  // Programs post receives by the hundred, which must leave room for what they send.
  auto& requests = probe::transport.flushes;
  if (queue == 0 || (receives ? requests.half_full() : requests.room() < 8)) return 0;
  tape::Flush request = request_of(endpoint, post, site);
  request.queue = queue;
  const uint64_t key = request_key(queue, is_counted ? request.endpoint : post.context);
  probe::end_object(requests, key);
  probe::add_object(requests, key, request);
  return key;
}

void count_fabric_post(const FabricObject& endpoint, Call call) {
  if ((endpoint.counted & counted_as(call)) == 0) return;
  if (FabricObject* counter = fabric_object(reinterpret_cast<const void*>(endpoint.counter)))
    __atomic_add_fetch(&counter->expected, 1, __ATOMIC_RELAXED);
}

tape::Flush take_fabric_request(uint64_t queue, uint64_t context) {
  return probe::end_object(probe::transport.flushes, request_key(queue, context));
}

void note_awaited(FabricObject& queue, Call call) {
  constexpr uint64_t kLongPoll = 1 << 20;  // ticks
  const tape::Thread& thread = *probe::this_thread.entry;
  const uint64_t wait = mix(thread.tid, thread.activity);
  if (queue.marked_for == wait || probe::transport.flushes.empty() ||
      (!tape::has_trait(call, tape::kSleeps) && probe::read_clock() - thread.left < kLongPoll))
    return;
  queue.marked_for = wait;
  for (tape::Flush& request : probe::recorder.tape.flushes) {
    if (request.queue != queue.handle || request.life.ended != 0) continue;
    request.asked_at = thread.activity;
    request.asked_by = static_cast<uint32_t>(thread.tid);
  }
}

void end_fabric_requests(uint64_t queue) {
  if (probe::transport.flushes.empty()) return;
  probe::transport.flushes.for_each([&](uint64_t key, const tape::Flush& request) {
    if (request.queue == queue) probe::end_object(probe::transport.flushes, key);
  });
}

void note_refusal(const FabricObject& endpoint, const FabricPost& post, uint64_t site) {
  if (refused_post != nullptr && refused_post->post == post.call &&
      refused_post->endpoint == endpoint.endpoint_to(post.peer)) {
    refused_post->refusals++;
    return;
  }
  end_refusal();
  tape::Flush refused = request_of(endpoint, post, site);
  refused.refusals = 1;
  refused_post = probe::transport.flushes.add(refusal_key());
  if (refused_post != nullptr) probe::publish(*refused_post, refused);
}

void end_refusal() {
  if (std::exchange(refused_post, nullptr) != nullptr)
    probe::end_object(probe::transport.flushes, refusal_key());
}

}  // namespace ranktape::preload
