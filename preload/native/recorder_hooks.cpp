// The recorder's side of the in-tree transport.
#include "transports/recorder_hooks.h"

#include "inject/faults.h"
#include "preload/hook/interpose.h"
#include "preload/hook/outer_call.h"
#include "probe/tables/transport.h"

namespace ranktape::preload {
namespace {

using probe::transport;
using tape::EventType;

constexpr tape::Layer kNative = tape::Layer::native;

tape::Life own_life(uint64_t site = 0) { return probe::begin_life(site, kNative); }
void emit_native(EventType type, const std::array<uint64_t, 4>& values) {
  probe::emit({.type = type, .layer = kNative, .values = values});
}
void emit_lasting(EventType type, const std::array<uint64_t, 4>& values) {
  probe::emit_rare({.type = type, .layer = kNative, .values = values});
}

uint64_t peer_behind(uint64_t endpoint) {
  const tape::Endpoint* entry = transport.endpoints.find(endpoint);
  return entry != nullptr ? entry->peer_uuid : 0;
}

bool enter(tape::Call call, uint64_t site, const void* frame) {
  tape::Thread* thread = probe::recorded_thread();
  if (thread == nullptr || is_nested(frame)) return false;
  open_call(*thread, call, site);
  CallEvents{*thread, call, kNative}.begin();
  return true;
}

void leave() {
  tape::Thread& thread = *probe::this_thread.entry;
  stamp_return(thread, false);
  CallEvents{thread, thread.call.call, kNative}.end(0);
  close_call(thread);
}

void endpoint_opened(uint64_t endpoint, uint64_t uuid, const char* name) {
  probe::add_object(
      transport.endpoints, endpoint,
      {.life = own_life(), .handle = endpoint, .lanes = probe::intern_text(name), .uuid = uuid});
}

void endpoint_connected(uint64_t endpoint, uint64_t peer_uuid) {
  tape::Endpoint* entry = transport.endpoints.find(endpoint);
  if (entry == nullptr) return;
  entry->peer_uuid = peer_uuid;
  entry->state = tape::QueueState::sending;
  emit_lasting(EventType::endpoint_create, {endpoint, peer_uuid, 0, entry->lanes});
}

void endpoint_closed(uint64_t endpoint) {
  emit_lasting(EventType::endpoint_close, {endpoint, probe::end_endpoint(endpoint, 0).peer_uuid});
}

void region_registered(uint64_t region, const tape::Mkey& mkey, inject::Revoker revoke) {
  tape::Mkey entry = mkey;
  entry.life = own_life();
  entry.handle = region;
  probe::add_object(transport.mkeys, region, entry);
  emit_lasting(EventType::region_register, {mkey.key, mkey.address, mkey.bytes, mkey.rights});
  inject::offer_region(region, 0, revoke);
}

void region_withdrawn(uint64_t region, uint64_t site) {
  inject::take_revoked(region);
  const tape::Mkey mkey = probe::end_mkey(region, site);
  if (mkey.handle != 0) emit_lasting(EventType::region_deregister, {mkey.key, mkey.address, mkey.bytes});
}

void segment_mapped(const tape::Segment& segment) {
  tape::Segment entry = segment;
  entry.life = own_life();
  probe::add_object(transport.segments, segment.address, entry);
  emit_lasting(EventType::segment_map, {segment.identity, segment.address, segment.bytes, segment.of_peer});
}

void segment_unmapped(uint64_t address) {
  if (tape::Segment* entry = transport.segments.find(address); entry != nullptr)
    entry->end_site = own_life().site;
  const tape::Segment segment = probe::end_object(transport.segments, address);
  emit_lasting(EventType::segment_unmap, {segment.identity, segment.address, segment.bytes, segment.of_peer});
}

void posted(uint64_t endpoint, tape::Post& post) {
  const tape::Life life = own_life();
  post.time = life.created;
  post.site = life.site;
  if (post.opcode == tape::Opcode::send)
    return emit_native(EventType::post_send, {endpoint, post.bytes, tape::kNoSize});
  emit_native(post.opcode == tape::Opcode::write ? EventType::post_write : EventType::post_read,
              {endpoint, post.bytes, post.address, post.key});
}

void flush_began(uint64_t endpoint) {
  probe::add_object(transport.flushes, endpoint, {own_life(), 0, endpoint, peer_behind(endpoint)});
  emit_native(EventType::flush_begin, {endpoint, peer_behind(endpoint)});
}

void flush_ended(uint64_t endpoint) {
  emit_native(EventType::flush_end, {endpoint, probe::end_object(transport.flushes, endpoint).peer_uuid});
}

void failed(uint64_t endpoint, tape::Status status, const tape::Post& post) {
  probe::note_bad_completion({.endpoint = endpoint,
                              .peer_uuid = peer_behind(endpoint),
                              .status = status,
                              .layer = kNative,
                              .posts = {post}});
  emit_lasting(EventType::completion, {endpoint, tape::kNoSize, static_cast<uint64_t>(status)});
}

constexpr probe::NativeRecorder kRecorder{
    inject::before,
    [](uint64_t endpoint) { return inject::is_armed && inject::is_starved(endpoint); },
    enter,
    leave,
    endpoint_opened,
    endpoint_connected,
    endpoint_closed,
    region_registered,
    region_withdrawn,
    [] { return inject::before_segment(0) != inject::Verdict::fail; },
    segment_mapped,
    segment_unmapped,
    posted,
    [](uint64_t endpoint, uint64_t bytes) {
      emit_native(EventType::post_receive, {endpoint, bytes, tape::kNoSize});
    },
    flush_began,
    flush_ended,
    failed};

}  // namespace

RANKTAPE_EXPORT const probe::NativeRecorder* ranktape_native_recorder(const char* version) {
  return std::string_view(version) == RANKTAPE_VERSION && probe::recorded_thread() != nullptr ? &kRecorder
                                                                                              : nullptr;
}

}  // namespace ranktape::preload
