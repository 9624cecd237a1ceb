// Looks at the threads of a process: from outside where that is allowed, and else by asking its recorder.
#pragma once

#include "stacks/live.h"
#include "watch/live_tape.h"

namespace ranktape::watch {

// Stops the thread only if that does not make `call`, the system call that it is in, fail, and only if
// `is_safe` holds at the last moment.
std::optional<stacks::Sample> sample_from_outside(
    int32_t pid, int32_t tid, const stacks::SystemCall& call, stacks::PythonReader& python,
    const std::function<bool()>& is_safe = [] { return true; });

class Sampler {
 public:
  explicit Sampler(const LiveTape& tape) : tape_(tape), pid_(tape.process().pid) {}

  // Fills in the system call that a thread sleeps in, with its descriptor or its mutex.
  void describe_sleep(tape::ThreadView& thread);

  // Whether the thread of `ending` is still inside the handler of that signal.
  bool is_in_handler(const tape::Ending& ending);

  // Whether the address of a fault had no memory, and has now.
  bool has_been_mapped(const tape::Ending& ending) const;

  // Has the recorder look for what would make a proof unsound, and note it in the tape.
  void ask_for_doubts();

  // Fills in the view's stacks, and the binaries that they need.
  void take_stacks(tape::ProcessView& view);
  void take_ending_stack(tape::ProcessView& view);

 private:
  bool can_ask() const;
  bool ask(tape::Question question, int32_t tid);
  stacks::SystemCall system_call(int32_t tid);
  std::optional<stacks::Sample> sample(int32_t tid, stacks::PythonReader& python);
  std::optional<stacks::Sample> sample_program_code(int32_t tid, stacks::PythonReader& python);
  std::optional<stacks::Sample> sample_from_inside(int32_t tid);

  stacks::Unwinder unwinder(const tape::Tape& tables, tape::ProcessView& view) const;

  const LiveTape& tape_;
  int32_t pid_;
};

}  // namespace ranktape::watch
