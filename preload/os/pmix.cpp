// PMIx_Fence and PMIx_Finalize. Their order across ranks explains the crashes and hangs of a job's teardown.
#include "preload/hook/imports.h"
#include "preload/hook/interpose.h"
#include "probe/core/events.h"

namespace ranktape::preload {
namespace {

int forward(void* real, Word a, Word b, Word c, Word d, Word e, Word f) {
  return reinterpret_cast<int (*)(Word, Word, Word, Word, Word, Word)>(real)(a, b, c, d, e, f);
}

void note_fence() {
  if (!probe::is_on()) return;
  tape::Process& process = *probe::recorder.tape.process;
  process.fenced = probe::now();
  // MPI_Finalize runs the program's callbacks before its fence, so they are over now.
  if (process.phase == tape::Phase::finalizing) process.finalize_callbacks = 0;
  probe::emit_rare({.time = process.fenced, .type = tape::EventType::fence_begin, .layer = tape::Layer::mpi});
}

int fence_hook(Word a, Word b, Word c, Word d) {
  note_fence();
  return forward(RANKTAPE_SYMBOL("PMIx_Fence"), a, b, c, d, 0, 0);
}

int nonblocking_fence_hook(Word a, Word b, Word c, Word d, Word e, Word f) {
  note_fence();
  return forward(RANKTAPE_SYMBOL("PMIx_Fence_nb"), a, b, c, d, e, f);
}

int finalize_hook(Word a, Word b) {
  if (probe::is_on()) {
    const uint64_t time = probe::now();
    // Components that start PMIx for themselves also end it, while the job goes on.
    if (tape::Process& process = *probe::recorder.tape.process; process.phase > tape::Phase::initializing)
      process.left_pmix = time;
    probe::emit_rare({.time = time, .type = tape::EventType::pmix_finalize, .layer = tape::Layer::mpi});
  }
  return forward(RANKTAPE_SYMBOL("PMIx_Finalize"), a, b, 0, 0, 0, 0);
}

constinit std::array pmix_hook_table = {
    RANKTAPE_IMPORT_HOOK("PMIx_Fence", fence_hook),
    RANKTAPE_IMPORT_HOOK("PMIx_Fence_nb", nonblocking_fence_hook),
    RANKTAPE_IMPORT_HOOK("PMIx_Finalize", finalize_hook),
};

}  // namespace

std::span<ImportHook> pmix_hooks() { return pmix_hook_table; }

}  // namespace ranktape::preload
