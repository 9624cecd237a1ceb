// How a rank ended, from its tape's ending and what its watcher saw.
#pragma once

#include "job/model.h"

namespace ranktape::job {

enum class EndKind : uint8_t {
  none,       // it still runs
  completed,  // it exited, with MPI finalized or never begun
  fault,
  aborted,     // by MPI_Abort
  failed,      // by a fatal error handler, or an exit that the library made
  exited,      // before its time
  terminated,  // by a signal that it could see
  killed,      // with nothing left in its tape
  vanished,    // while no watcher looked
};

struct End {
  EndKind kind = EndKind::none;
  uint64_t time = 0;
  int32_t signal = 0;
  int32_t status = 0;

  // Whether the tape's ending, and its stack, describe this end.
  bool has_ending() const { return kind >= EndKind::fault && kind <= EndKind::terminated; }
};

inline constexpr uint64_t kStuckHandler = 2 * kSecond;

End end_of(const Rank& rank);

}  // namespace ranktape::job
