#include "probe/transport.h"

namespace ranktape::probe {

constinit Transport transport;

bool start_transport() {
  const Sections& tape = recorder.tape;
  constexpr size_t kInterfaces = 1024;
  auto* interfaces = reserve<Interface>(kInterfaces);
  return interfaces != nullptr && transport.interfaces.start({interfaces, kInterfaces}) &&
         transport.workers.start(tape.workers) && transport.endpoints.start(tape.endpoints) &&
         transport.segments.start(tape.segments) && transport.mkeys.start(tape.mkeys) &&
         transport.flushes.start(tape.flushes);
}

tape::Mkey end_mkey(uint64_t handle, uint64_t site) {
  if (tape::Mkey* entry = transport.mkeys.find(handle); entry != nullptr)
    entry->end_site = begin_life(site).site;
  return end_object(transport.mkeys, handle);
}

tape::Life begin_life(uint64_t site, tape::Layer layer) {
  tape::Life life{.created = now(), .site = site, .layer = layer, .tid = static_cast<uint32_t>(thread_id())};
  if (const tape::Thread* thread = this_thread.entry; thread != nullptr && thread->inside != 0) {
    life.site = thread->call.site;
    life.call = thread->call.call;
  }
  return life;
}

}  // namespace ranktape::probe
