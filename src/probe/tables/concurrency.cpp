#include "probe/tables/concurrency.h"

#include "probe/core/threads.h"
#include "probe/tables/incidents.h"

namespace ranktape::probe {
namespace {

// The last thread to have entered a collective: the index of its entry, and its activity before it did.
struct alignas(uint64_t) Entrant {
  uint32_t thread;
  uint32_t activity;
};

// By a hash of the communicator.
constinit std::array<Entrant, 256> entrants{};

}  // namespace

void check_collective_is_alone(const tape::Thread& thread) {
  if (this_thread.nested_calls != 0) return;
  const uint64_t comm = current_call(thread).comm;
  Entrant own{static_cast<uint32_t>(&thread - recorder.tape.threads.data()),
              static_cast<uint32_t>(thread.activity)};
  Entrant last{};
  __atomic_exchange(&entrants[(mix(0, comm) >> 32) % entrants.size()], &own, &last, __ATOMIC_ACQ_REL);
  if (last.thread == own.thread || last.thread >= recorder.tape.threads.size()) return;
  const tape::Thread& other = recorder.tape.threads[last.thread];
  const tape::Operation call = current_call(other);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  // Entering the call adds one to the activity, and leaving it another.
  if (call.comm != comm || call.action != tape::Action::collective || tape::load(other.inside) == 0 ||
      static_cast<uint32_t>(tape::load(other.activity)) - last.activity > 1)
    return;
  note_incident({.caller = current_call(thread).site,
                 .values = {comm, other.tid, call.site, static_cast<uint64_t>(call.call)},
                 .kind = tape::IncidentKind::concurrent_collective,
                 .layer = tape::Layer::mpi},
                "");
}

}  // namespace ranktape::probe
