// The objects below MPI: workers, endpoints, segments, mkeys and flushes.
#pragma once

#include "probe/core/threads.h"
#include "probe/tables/lock_free.h"

namespace ranktape::probe {

// An interface of UCT. It is not in the tape.
struct Interface {
  tape::Text name;
};

struct Transport {
  Registry<Interface> interfaces;
  Registry<tape::Worker> workers;
  Registry<tape::Endpoint> endpoints;
  Registry<tape::Segment> segments;  // by address
  Registry<tape::Mkey> mkeys;
  Registry<tape::Flush> flushes;  // by request
  Registry<tape::EventSource> event_sources;
  Registry<tape::UcpRequest> ucp_requests;
  uint32_t bad_completions = 0;
  bool has_failed = false;  // a request or a registration, and no request has succeeded since
};

extern Transport transport;

bool start_transport();

// The record of an object's creation, now. Its place is the outermost recorded call, or `site` if there is
// none.
tape::Life begin_life(uint64_t site, tape::Layer layer = tape::Layer::ucp, uint64_t time = 0);

// end_object() for an mkey, whose release often causes a failure, so the place of the release is kept.
tape::Mkey end_mkey(uint64_t handle, uint64_t site);

tape::Endpoint end_endpoint(uint64_t handle, uint64_t site);

// These tell whether the process has got over a failure. A send that succeeds shows more than a receive,
// which may have been under way all along.
inline void note_request_failed() {
  if (!is_on()) return;
  tape::store(transport.has_failed, true);
  tape::store(recorder.tape.process->verbs_recovered, 0);
}
inline void note_request_succeeded() {
  if (!tape::load(transport.has_failed)) return;
  tape::store(transport.has_failed, false);
  tape::store(recorder.tape.process->verbs_recovered, now());
}

// Fills in its time and its place.
void note_bad_completion(tape::BadCompletion completion);

template <typename Entry>
void add_object(Registry<Entry>& registry, uint64_t handle, const Entry& object) {
  Entry* entry = registry.add(handle);
  if (entry == nullptr) return note_loss(tape::Loss::transport);
  publish(*entry, object);
}

// Gives the object as it was, or an empty one if it was not recorded.
template <typename Entry>
Entry end_object(Registry<Entry>& registry, uint64_t handle) {
  Entry* entry = registry.find(handle);
  if (entry == nullptr) return {};
  entry->life.ended = now();
  const Entry object = *entry;
  registry.release(handle);
  return object;
}

}  // namespace ranktape::probe
