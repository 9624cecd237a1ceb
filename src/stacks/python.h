// Adds the frames of Python to the stacks of a process, from outside it.
#pragma once

#include <map>

#include "stacks/unwind.h"
#include "tape/format/python.h"

namespace ranktape::stacks {

class PythonReader {
 public:
  // Looks for an interpreter among the binaries, of which the program comes first. With none, the reader does
  // nothing.
  PythonReader(std::span<const tape::Binary> binaries, Surroundings surroundings);

  // Why the process runs Python and yet gets no Python frames. Empty otherwise.
  const std::string& trouble() const { return trouble_; }

  // Call this while a thread is stopped for its sample, so that both kinds of frames are of one moment.
  void note_stopped(int32_t tid);

  // `stack_pointers` has one for each address of the stack.
  void add_frames(tape::RawStack& stack, std::span<const uint64_t> stack_pointers);

 private:
  class Pages;
  using Memory = tape::PythonMemory<std::reference_wrapper<Pages>>;

  struct Step {
    tape::PythonPosition position;
    uint64_t on_c_stack = 0;  // an address in the native frame that runs it, or zero

    bool operator==(const Step&) const = default;
  };

  std::vector<uint64_t> states_of(const Memory& memory, int32_t tid) const;
  std::optional<uint64_t> tid_offset(const Memory& memory, std::span<const uint64_t> handles) const;
  std::optional<std::vector<Step>> walk(int32_t tid) const;
  std::vector<Step> walk_running(int32_t tid) const;

  Surroundings around_;
  std::string trouble_;
  tape::Binary interpreter_;
  uint64_t runtime_ = 0;
  uint64_t code_type_ = 0;
  std::optional<tape::PythonLayout> layout_;
  std::map<int32_t, std::vector<Step>> noted_;
};

}  // namespace ranktape::stacks
