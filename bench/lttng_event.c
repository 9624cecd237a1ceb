/* lttng_event THREADS: the cost of an event of LTTng-UST. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_event.h"

#include "event_loop.h"

static void* loop(void* nothing) {
  for (uint64_t i = 0; i < EVENTS; i++) {
    const uint64_t words[6] = {i, i, i, i, i, i};
    lttng_ust_tracepoint(bench, event, words);
  }
  return nothing;
}

int main(int count, char** arguments) {
  if (!lttng_ust_tracepoint_enabled(bench, event))
    return fputs("no session has enabled bench:event\n", stderr), 1;
  return time_events(count, arguments, loop);
}
