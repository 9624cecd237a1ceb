// How a process ended, from the ending in its tape and the fate that its watcher saw.
#include <sys/wait.h>

#include <csignal>

#include "job/load/decode.h"
#include "tape/format/processor.h"

namespace ranktape::job {
namespace {

using tape::EndingKind;
using tape::EndingState;

// A program may handle a fault and carry on.
bool is_fatal(const tape::Tape& tape, const tape::Fate& fate) {
  const tape::Ending& ending = tape.ending;
  if (ending.state == EndingState::final) return true;
  const bool died_of_it = fate.dead && fate.wait_status >= 0 && WIFSIGNALED(fate.wait_status) &&
                          WTERMSIG(fate.wait_status) == ending.signal;
  if (died_of_it) return true;
  if (ending.state == EndingState::returned) return fate.dead && ending.signal == SIGABRT;
  const bool moved_on =
      fate.left_handler || std::ranges::any_of(tape.threads, [&](const tape::Thread& one) {
        return one.tid == static_cast<uint64_t>(ending.tid) && one.activity != ending.activity;
      });
  return fate.stuck_in_handler_ns >= kStuckHandler || (fate.dead && !moved_on);
}

EndKind kind_of_exit(const tape::Process& process, int32_t status) {
  if (process.phase == tape::Phase::finalized) return EndKind::completed;
  return process.phase == tape::Phase::started && status == 0 ? EndKind::completed : EndKind::exited;
}

EndKind kind_in_tape(const tape::Tape& tape, const tape::Fate& fate) {
  const tape::Ending& ending = tape.ending;
  switch (ending.time != 0 ? ending.kind : EndingKind::none) {
    case EndingKind::fault: return is_fatal(tape, fate) ? EndKind::fault : EndKind::none;
    case EndingKind::terminated: return EndKind::terminated;
    case EndingKind::abort: return EndKind::aborted;
    case EndingKind::error_handler: return EndKind::failed;
    case EndingKind::exit:
      return ending.call != tape::Call::none ? EndKind::failed : kind_of_exit(tape.process, ending.status);
    default: return EndKind::none;
  }
}

End end_in_tape(EndKind kind, const tape::Ending& ending, const ProcessClock& clock) {
  return {.kind = kind,
          .time = clock(ending.time),
          .signal = ending.signal,
          .status = ending.status,
          .tid = ending.tid,
          .code = ending.code,
          .sender = ending.sender,
          .call = ending.call,
          .phase = ending.phase,
          .site = ending.site,
          .address = ending.address,
          .program_counter = ending.registers.pc,
          .stack_pointer = ending.was_making_frame != 0 ? ending.address
                                                        : ending.registers.dwarf[ending.stack_pointer_at()],
          .stack_anchor = ending.stack_anchor,
          .displacing_handler = ending.displacing_handler,
          .descriptors = {ending.descriptors, ending.descriptor_limit},
          .mappings = {ending.mappings, ending.mapping_limit},
          .message = std::string(tape::bounded(ending.message))};
}

// Of a process that is dead, and whose tape does not say why.
End end_from_outside(const tape::RecordedProcess& process, const ProcessClock& clock) {
  const tape::Fate& fate = process.view.fate;
  const Time time = clock.of_monotonic(fate.time_ns != 0 ? fate.time_ns : process.view.seen_ns);
  if (fate.wait_status > 0 && WIFSIGNALED(fate.wait_status))
    return {EndKind::killed, time, WTERMSIG(fate.wait_status)};
  if (fate.replaced || fate.wait_status > 0) {
    const int32_t status = fate.replaced ? 0 : WEXITSTATUS(fate.wait_status);
    return {kind_of_exit(process.tape.process, status), time, 0, status};
  }
  if (process.tape.process.phase == tape::Phase::finalized) return {EndKind::completed, time};
  return fate.time_ns != 0 ? End{EndKind::killed, time, SIGKILL} : End{EndKind::vanished, time};
}

}  // namespace

End decode_end(const tape::RecordedProcess& process, const ProcessClock& clock) {
  const tape::Fate& fate = process.view.fate;
  const EndKind kind = kind_in_tape(process.tape, fate);
  End end = kind != EndKind::none ? end_in_tape(kind, process.tape.ending, clock)
            : fate.dead           ? end_from_outside(process, clock)
                                  : End{};
  end.is_dead = fate.dead;
  end.called_exec = fate.replaced;
  end.after_stop = fate.after_stop;
  end.died_alone = fate.died_alone;
  end.oom_kills = fate.oom_kills;
  end.stuck_in_handler_ns = fate.stuck_in_handler_ns;
  return end;
}

}  // namespace ranktape::job
