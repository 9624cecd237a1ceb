// event THREADS: the cost of an event with its own timestamp, through the real writer into a tape of the
// usual size.
#include <sys/mman.h>

#include "event_loop.h"
#include "probe/core/events.h"
#include "probe/startup/layout.h"
#include "tape/format/variables.h"

namespace ranktape::probe {

constinit Recorder recorder{};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState this_thread{};

void* reserve_bytes(size_t bytes) { return calloc(1, bytes); }

namespace {

void* loop(void* nothing) {
  tape::Thread entry{};
  this_thread.entry = &entry;
  take_first_block();
  for (uint64_t i = 0; i < EVENTS; i++) emit({.type = tape::EventType::call_begin, .values = {i, i, i, i}});
  return nothing;
}

}  // namespace
}  // namespace ranktape::probe

int main(int count, char** arguments) {
  using namespace ranktape;
  void* mapping = mmap(nullptr, tape::kDefaultBytes, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  probe::recorder.tape = probe::lay_out({static_cast<std::byte*>(mapping), tape::kDefaultBytes});
  probe::recorder.counts_cycles = true;
  probe::start_blocks([] {});
  return time_events(count, arguments, probe::loop);
}
