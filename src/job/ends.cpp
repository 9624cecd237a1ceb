#include "job/ends.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

namespace ranktape::job {
namespace {

using tape::EndingKind;
using tape::EndingState;

// A program may handle a fault and carry on.
bool is_fatal(const Rank& rank) {
  const tape::Ending& ending = rank.tape.ending;
  const tape::Fate& fate = rank.view.fate;
  if (ending.state == EndingState::final) return true;
  const bool died_of_it = fate.dead && fate.wait_status >= 0 && WIFSIGNALED(fate.wait_status) &&
                          WTERMSIG(fate.wait_status) == ending.signal;
  if (died_of_it) return true;
  if (ending.state == EndingState::returned) return fate.dead && ending.signal == SIGABRT;
  const bool moved_on =
      fate.left_handler ||
      std::any_of(rank.tape.threads.begin(), rank.tape.threads.end(), [&](const tape::Thread& thread) {
        return thread.tid == static_cast<uint64_t>(ending.tid) && thread.activity != ending.activity;
      });
  return fate.stuck_in_handler_ns >= kStuckHandler || (fate.dead && !moved_on);
}

EndKind kind_of_exit(const tape::Process& process, int32_t status) {
  if (process.phase == tape::Phase::finalized) return EndKind::completed;
  return process.phase == tape::Phase::started && status == 0 ? EndKind::completed : EndKind::exited;
}

}  // namespace

End end_of(const Rank& rank) {
  const tape::Ending& ending = rank.tape.ending;
  const tape::Fate& fate = rank.view.fate;
  End end{EndKind::none, rank.time_of(ending.time), ending.signal, ending.status};
  switch (ending.time != 0 ? ending.kind : EndingKind::none) {
    case EndingKind::fault: end.kind = is_fatal(rank) ? EndKind::fault : EndKind::none; break;
    case EndingKind::terminated: end.kind = EndKind::terminated; break;
    case EndingKind::abort: end.kind = EndKind::aborted; break;
    case EndingKind::error_handler: end.kind = EndKind::failed; break;
    case EndingKind::exit:
      end.kind =
          ending.call != tape::Call::none ? EndKind::failed : kind_of_exit(rank.tape.process, ending.status);
      break;
    default: break;
  }
  if (end.kind != EndKind::none) return end;
  if (!fate.dead) return {};
  end = {EndKind::killed, rank.time_of_monotonic(fate.time_ns), SIGKILL, 0};
  if (fate.wait_status > 0 && WIFSIGNALED(fate.wait_status)) {
    end.signal = WTERMSIG(fate.wait_status);
  } else if (fate.replaced || fate.wait_status > 0) {
    end.status = fate.replaced ? 0 : WEXITSTATUS(fate.wait_status);
    end.signal = 0;
    end.kind = kind_of_exit(rank.tape.process, end.status);
  } else if (rank.tape.process.phase == tape::Phase::finalized) {
    end.kind = EndKind::completed;
  } else if (fate.time_ns == 0) {
    end = {EndKind::vanished, rank.seen(), 0, 0};
  }
  return end;
}

}  // namespace ranktape::job
