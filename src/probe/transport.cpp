#include "probe/transport.h"

namespace ranktape::probe {

constinit Transport transport;

bool start_transport() {
  const Sections& tape = recorder.tape;
  return transport.workers.start(tape.workers) && transport.endpoints.start(tape.endpoints) &&
         transport.segments.start(tape.segments) && transport.mkeys.start(tape.mkeys) &&
         transport.flushes.start(tape.flushes);
}

tape::Life begin_life(uint64_t site) {
  tape::Life life{.created = now(), .site = site, .layer = tape::Layer::ucp, .tid = static_cast<uint32_t>(thread_id())};
  if (const tape::Thread* thread = this_thread.entry; thread != nullptr && thread->inside != 0) {
    life.site = thread->call.site;
    life.call = thread->call.call;
  }
  return life;
}

}  // namespace ranktape::probe
