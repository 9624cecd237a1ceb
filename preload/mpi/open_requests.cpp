#include "preload/mpi/open_requests.h"

#include "probe/tables/object_counts.h"

namespace ranktape::preload {

void note_overwritten(const RequestVariable& variable) {
  if (probe::recorder.tape.process->open_requests <= 0) return;
  if (tape::ObjectCount* count = probe::count_of_objects(
          {.site = variable.site, .call = variable.call, .kind = tape::ObjectKind::request}))
    __atomic_add_fetch(&count->made, 1, __ATOMIC_RELAXED);
}

void note_unreleased_variables() {
  if (probe::recorder.tape.process->open_requests <= 0) return;
  for (RequestVariable& variable : request_variables)
    if (std::exchange(variable.address, 0) != 0) note_overwritten(variable);
}

}  // namespace ranktape::preload
