// How a rank ended: what it recorded in its last moment, together with what its watcher saw.
#pragma once

#include "base/units.h"
#include "job/model/operations.h"
#include "tape/terms/process.h"

namespace ranktape::job {

// A rank that stays this long in a handler of a fatal signal has crashed.
inline constexpr uint64_t kStuckHandler = 2 * kSecond;

enum class EndKind : uint8_t {
  none,       // it still runs
  completed,  // it exited, with MPI finalized or never begun
  fault,
  aborted,     // by MPI_Abort
  failed,      // by a fatal error handler, or an exit that the library made
  exited,      // before its time
  terminated,  // by a signal that it could see
  killed,      // with no chance to record anything
  vanished,    // while no watcher looked
};

// How much of something a process had, and was allowed. The limit is zero if it is not known.
struct Usage {
  uint64_t used = 0;
  uint64_t limit = 0;
};

struct End {
  EndKind kind = EndKind::none;
  Time time = 0;
  int32_t signal = 0;
  int32_t status = 0;  // of exit or MPI_Abort, or an MPI error code

  // From the watcher
  bool is_dead = false;  // the process is gone, and not only on its way out
  bool called_exec = false;
  bool after_stop = false;  // it was ended with the rest of the job, and was no cause
  bool died_alone = false;  // all others were seen alive after its death
  uint64_t oom_kills = 0;   // on the host, around its death
  uint64_t stuck_in_handler_ns = 0;

  // From the rank itself, if it saw its end coming
  int32_t tid = 0;
  int32_t code = 0;  // of the signal
  int32_t sender = 0;
  tape::Call call = tape::Call::none;  // that the thread was in
  tape::Phase phase = tape::Phase::started;
  Site site = 0;
  uint64_t address = 0;  // of a fault
  uint64_t program_counter = 0;
  uint64_t stack_pointer = 0;
  uint64_t stack_anchor = 0;        // an address in the stack that the thread began on
  uint64_t displacing_handler = 0;  // a library's, which had replaced the program's own for this signal
  Usage descriptors;
  Usage mappings;
  std::string message;  // of an MPI error

  bool is_untimely() const { return kind != EndKind::none && kind != EndKind::completed; }
  // Its own code or its library brought it about.
  bool is_own_doing() const {
    return kind == EndKind::fault || kind == EndKind::aborted || kind == EndKind::failed ||
           kind == EndKind::exited;
  }
  bool has_stack() const { return is_own_doing() || kind == EndKind::terminated; }
  // The processor raised the signal, and no process sent it.
  bool is_trap() const { return kind == EndKind::fault && code > 0; }
};

}  // namespace ranktape::job
