#include "probe/tables/transport.h"

namespace ranktape::probe {

constinit Transport transport;

bool start_transport() {
  const Sections& tape = recorder.tape;
  constexpr size_t kInterfaces = 1024;
  auto* interfaces = reserve<Interface>(kInterfaces);
  return interfaces != nullptr && transport.interfaces.start({interfaces, kInterfaces}) &&
         transport.workers.start(tape.workers) && transport.endpoints.start(tape.endpoints) &&
         transport.segments.start(tape.segments) && transport.mkeys.start(tape.mkeys) &&
         transport.flushes.start(tape.flushes) && transport.event_sources.start(tape.event_sources) &&
         transport.ucp_requests.start(tape.ucp_requests);
}

tape::Mkey end_mkey(uint64_t handle, uint64_t site) {
  if (tape::Mkey* entry = transport.mkeys.find(handle); entry != nullptr)
    entry->end_site = begin_life(site).site;
  return end_object(transport.mkeys, handle);
}

tape::Endpoint end_endpoint(uint64_t handle, uint64_t site) {
  if (tape::Endpoint* entry = transport.endpoints.find(handle); entry != nullptr)
    entry->end_site = begin_life(site).site;
  return end_object(transport.endpoints, handle);
}

void note_bad_completion(tape::BadCompletion completion) {
  const tape::Life life = begin_life(completion.site);
  completion.time = life.created;
  completion.site = life.site;
  completion.call = life.call;
  completion.is_own = tape::names_regions_by_key(tape::layer_of(life.call));
  // Only the first ones are kept, because later ones are their consequences.
  const uint32_t index = __atomic_fetch_add(&transport.bad_completions, 1, __ATOMIC_RELAXED);
  if (index < recorder.tape.completions.size()) publish(recorder.tape.completions[index], completion);
}

tape::Life begin_life(uint64_t site, tape::Layer layer, uint64_t time) {
  tape::Life life{.created = time != 0 ? time : now(),
                  .site = site,
                  .layer = layer,
                  .tid = static_cast<uint32_t>(thread_id())};
  if (const tape::Thread* thread = this_thread.entry; thread != nullptr && thread->inside != 0) {
    life.site = current_call(*thread).site;
    life.call = current_call(*thread).call;
  }
  return life;
}

}  // namespace ranktape::probe
