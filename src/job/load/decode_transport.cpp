// The objects below MPI, and what went wrong with them.
#include "job/load/decode.h"

namespace ranktape::job {
namespace {

Life decode_life(const tape::Life& life, uint64_t end_site, const ProcessClock& clock) {
  return {clock(life.created), clock(life.ended), life.site, end_site, static_cast<int32_t>(life.tid),
          life.call,           life.layer};
}

bool is_region(const tape::Mkey& mkey) { return mkey.address != 0 || mkey.bytes != 0; }

Endpoint decode_endpoint(const tape::Tape& tape, const tape::Endpoint& one, const ProcessClock& clock) {
  Endpoint endpoint{decode_life(one.life, one.end_site, clock), one.handle, one.worker, one.peer_uuid,
                    std::string(tape.text_at(one.lanes))};
  if (one.life.layer == tape::Layer::verbs || one.uuid != 0 || one.number != 0)
    endpoint.queue_pair = {.id = one.uuid,
                           .protection_domain = one.worker,
                           .oldest_post_time = clock(one.post_time),
                           .oldest_post_site = one.post_site,
                           .number = one.number,
                           .peer_number = one.peer_number,
                           .unanswered = one.unanswered,
                           .sends = one.sends,
                           .receives = one.receives,
                           .state = one.state,
                           .rights = one.rights,
                           .shares_receives = (one.flags & tape::Endpoint::kSharedReceives) != 0,
                           .retries_forever = (one.flags & tape::Endpoint::kRetriesForever) != 0,
                           .is_reliable = (one.flags & tape::Endpoint::kReliable) != 0,
                           .send_queue = one.send_queue,
                           .receive_queue = one.receive_queue,
                           .received = one.received};
  return endpoint;
}

TransportRequest decode_flush(const tape::Tape& tape, const tape::Flush& one, const ProcessClock& clock) {
  using Kind = TransportRequest::Kind;
  const bool is_post = one.post != tape::Call::none;
  const Kind kind = tape::has_trait(is_post ? one.post : one.life.call, tape::kRemoteAccess) ? Kind::transfer
                    : !is_post                          ? Kind::flush
                    : tape::is_fabric_receive(one.post) ? Kind::receive
                                                        : Kind::send;
  TransportRequest request{decode_life(one.life, 0, clock),
                           kind,
                           one.worker,
                           one.endpoint,
                           one.peer_uuid,
                           one.post,
                           one.address,
                           one.bytes,
                           one.refusals};
  if (one.queue == 0) return request;
  const bool is_awaited = std::ranges::any_of(tape.threads, [&](const tape::Thread& thread) {
    return thread.tid == one.asked_by && thread.activity == one.asked_at;
  });
  request.life.tid = is_awaited ? static_cast<int32_t>(one.asked_by) : 0;
  return request;
}

BadCompletion decode_completion(const tape::BadCompletion& one, const ProcessClock& clock) {
  BadCompletion completion{clock(one.time), one.site,         one.endpoint, one.peer_uuid,  one.request,
                           one.status,      one.vendor_error, one.layer,    one.is_own != 0};
  std::ranges::transform(one.posts, completion.posts.begin(), [&](const tape::Post& post) {
    return Post{
        clock(post.time), post.site, post.address, post.bytes, uint64_t{one.key_high} << 32 | post.key,
        post.opcode};
  });
  completion.error = one.error;
  completion.text = TextId{one.text};
  return completion;
}

Step decode_step(const tape::Step& step, const ProcessClock& clock) {
  return {clock(step.time), step.site, static_cast<int32_t>(step.tid)};
}

EventSource decode_source(const tape::Tape& tape, const tape::EventSource& one, const ProcessClock& clock) {
  return {.life = decode_life(one.life, 0, clock),
          .kind = one.kind,
          .handle = one.handle,
          .channel = one.channel,
          .arming = one.arming,
          .armed = decode_step(one.armed, clock),
          .event = decode_step(one.event, clock),
          .arms = one.arms,
          .events = one.events,
          .acknowledged = one.acknowledged,
          .last_event = std::string(tape.text_at(one.last_event)),
          .polled = decode_step(one.polled, clock),
          .is_emptied = one.is_emptied != 0,
          .received = decode_step(one.received, clock),
          .idle_wakes = one.idle_wakes,
          .unexpected_tag = one.has_unexpected != 0 ? std::optional(one.unexpected_tag) : std::nullopt,
          .has_untracked_requests = one.has_untracked_requests != 0};
}

UcpRequest decode_request(const tape::UcpRequest& one, const ProcessClock& clock) {
  using Purpose = UcpRequest::Purpose;
  return {.posted = decode_step({one.life.created, one.life.site, one.life.tid}, clock),
          .purpose = one.is_send != 0                        ? Purpose::send
                     : one.kind == tape::MessageKind::active ? Purpose::handler
                                                             : Purpose::receive,
          .kind = one.kind,
          .worker = one.worker,
          .tag = one.tag,
          .mask = one.mask,
          .peer = one.peer_uuid,
          .is_complete = one.is_complete != 0,
          .progress = decode_step(one.progress, clock)};
}

EventState decode_event_state(const tape::Tape& tape, const ProcessClock& clock) {
  EventState state;
  for (const tape::EventSource& one : tape.event_sources) {
    if (one.life.ended != 0) continue;
    state.sources.push_back(decode_source(tape, one, clock));
    if (one.kind == tape::SourceKind::worker && one.polled.time != 0)
      state.requests.push_back({.posted = decode_step(one.polled, clock),
                                .purpose = UcpRequest::Purpose::probe,
                                .worker = one.handle,
                                .tag = one.probe_tag,
                                .mask = one.probe_mask});
  }
  for (const tape::UcpRequest& one : tape.ucp_requests)
    if (one.life.ended == 0) state.requests.push_back(decode_request(one, clock));
  std::ranges::stable_sort(state.requests, {}, [](const UcpRequest& one) { return one.posted.time; });
  for (const tape::UcpSend& one : tape.ucp_sends)
    state.sends.push_back({clock(one.time), one.site, one.kind, one.worker, one.peer_uuid, one.tag});
  return state;
}

// Nothing for a kind that this release does not know.
std::optional<decltype(Incident::what)> decode_what(const tape::Incident& one) {
  using tape::IncidentKind;
  const auto [a, b, c, d] = one.values;
  const TextId text{one.text};
  switch (one.kind) {
    case IncidentKind::ucx_failure: return UcxFailure{text, static_cast<UcxStatus>(a), b};
    case IncidentKind::endpoint_error: return EndpointError{static_cast<UcxStatus>(a), b};
    case IncidentKind::log: return LogLine{text};
    case IncidentKind::exhausted:
      return Exhaustion{text, static_cast<int32_t>(a), b, static_cast<tape::Limit>(c), d};
    case IncidentKind::truncated: return Truncation{a, b, c};
    case IncidentKind::unregistered: return AsymmetricAddress{text, a, b, c, d != 0, one.peer};
    case IncidentKind::released_key: return ReleasedKeyUse{a};
    case IncidentKind::dead_buffer: return DeadBuffer{a, b, static_cast<tape::Call>(c)};
    case IncidentKind::stride: return WrongStride{text, a, b, c};
    case IncidentKind::failed_system_call:
      return FailedSystemCall{text, static_cast<int32_t>(a), b, static_cast<int32_t>(c),
                              static_cast<int32_t>(d)};
    case IncidentKind::child_killed: return KilledChild{static_cast<int32_t>(a), static_cast<int32_t>(b)};
    case IncidentKind::concurrent_collective:
      return ConcurrentCollective{a, static_cast<int32_t>(b), c, static_cast<tape::Call>(d)};
    case IncidentKind::fabric_failure: return FabricFailure{text, static_cast<int32_t>(a), b};
    case IncidentKind::misuse:
      return Misuse{static_cast<tape::Misuse>(a), static_cast<tape::Call>(a >> 8), b, c, d};
    case IncidentKind::python_exception:
      return PythonException{
          text, static_cast<TextId>(a), static_cast<TextId>(b), c >> 8, static_cast<tape::ExceptionLink>(c),
          d};
    default: return std::nullopt;
  }
}

}  // namespace

void decode_transport(const tape::RecordedProcess& process, const ProcessClock& clock, Rank& rank) {
  // A table of keys with fewer entries has not begun to reuse them, however small the tape.
  constexpr size_t kSurelyAllKeys = 128;
  const tape::Tape& tape = process.tape;
  // A thread that sleeps in libfabric progresses it from there.
  const bool sleeps_in_fabric = std::ranges::any_of(tape.threads, [](const tape::Thread& one) {
    return one.inside != 0 && tape::layer_of(one.call.call) == tape::Layer::ofi &&
           tape::has_trait(one.call.call, tape::kSleeps);
  });
  for (const tape::Worker& one : tape.workers) {
    const bool is_served =
        one.progresses_itself != 0 || (sleeps_in_fabric && one.life.layer == tape::Layer::ofi);
    const auto view = std::ranges::find(process.view.workers, one.handle, &tape::WorkerView::handle);
    rank.workers.push_back({decode_life(one.life, 0, clock), one.handle, one.uuid, one.progress,
                            view != process.view.workers.end() && !is_served ? view->idle_ns : 0});
  }
  rank.queue_pair_ids = process.endpoint_uuids;
  for (const tape::Endpoint& one : tape.endpoints)
    if (one.uuid != 0) rank.queue_pair_ids.push_back(one.uuid);
  rank.has_all_regions = tape.mkeys.size() < kSurelyAllKeys;
  for (const tape::Mkey& one : tape.mkeys)
    if (is_region(one))
      rank.regions.push_back({decode_life(one.life, one.end_site, clock), one.address, one.bytes, one.window,
                              one.domain, one.whole_key(), one.rights});
  for (const tape::Flush& one : tape.flushes)
    if (one.life.ended == 0) rank.transport_requests.push_back(decode_flush(tape, one, clock));
  for (const tape::Access& one : tape.accesses)
    if (tape::layer_of(one.call) == tape::Layer::ofi)
      rank.keyed_accesses.push_back({{.time = clock(one.time),
                                      .site = one.site,
                                      .endpoint = one.space,
                                      .address = one.address,
                                      .bytes = one.bytes,
                                      .call = one.call,
                                      .writes = (one.flags & tape::Access::kWrites) != 0},
                                     one.key});
  rank.fabric_gaps = tape.process.fabric_gaps;
  rank.fabric_release = tape.process.fabric_release;
  for (const tape::BadCompletion& one : tape.completions)
    rank.bad_completions.push_back(decode_completion(one, clock));
  for (const tape::Incident& one : tape.incidents)
    if (const auto what = decode_what(one))
      rank.incidents.push_back(
          {clock(one.time), clock(one.latest), one.count, one.site, one.caller, one.call, one.layer, *what});
}

void decode_transport(const tape::Tape& tape, const ProcessClock& clock, RankDetails& details) {
  details.event_state = decode_event_state(tape, clock);
  for (const tape::Endpoint& one : tape.endpoints)
    details.endpoints.push_back(decode_endpoint(tape, one, clock));
  for (const tape::Segment& one : tape.segments)
    details.segments.push_back({decode_life(one.life, one.end_site, clock), one.identity, one.address,
                                one.bytes, std::string(tape::bounded(one.name)), one.kind, one.of_peer != 0,
                                one.went_with_key != 0});
  for (const tape::Mkey& one : tape.mkeys)
    if (!is_region(one))
      details.remote_keys.push_back({decode_life(one.life, one.end_site, clock), one.handle, one.peer_uuid});
}

}  // namespace ranktape::job
