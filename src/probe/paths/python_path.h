// The part of a call path that lies in Python: which instruction of which code each frame is at.
//
// Only the main thread of an interpreter's own program is followed. Python may free the state of any other
// thread while that runs in C, and a program that embeds Python may start it anew.
#pragma once

#include <optional>

#include "probe/paths/stack_walk.h"

namespace ranktape::probe {

// Two words of a frame, as they are. A list of these ends with one whose `code` is zero.
struct PythonStep {
  uint64_t code;
  uint64_t instruction;
  // The code of a module is freed once it has run, and that of the next may get its address.
  const uint64_t* file_at;
  uint64_t file;
};

// Where the main thread's frames are. The numbers are offsets.
struct PythonFrames {
  uint64_t innermost;  // the address of the pointer to that frame, or to the structure that has it
  uint64_t within;     // in that structure; or kDirect
  uint64_t code;
  uint64_t instruction;
  uint64_t previous;

  static constexpr uint64_t kDirect = UINT64_MAX;
  static uint64_t word_at(uint64_t address) { return *reinterpret_cast<const uint64_t*>(address); }

  uint64_t first() const {
    return within == kDirect ? word_at(innermost) : word_at(word_at(innermost) + within);
  }
  uint64_t after(uint64_t frame) const { return word_at(frame + previous); }
  uint64_t code_of(uint64_t frame) const { return word_at(frame + code); }
  uint64_t instruction_of(uint64_t frame) const { return word_at(frame + instruction); }
};
extern constinit PythonFrames python_frames;

// Only for the main thread, below a frame of the interpreter.
inline bool has_python_come_by(const PythonStep* steps) {
  for (uint64_t frame = python_frames.first(); steps->code != 0; steps++, frame = python_frames.after(frame))
    if (frame == 0 || python_frames.instruction_of(frame) != steps->instruction ||
        python_frames.code_of(frame) != steps->code || *steps->file_at != steps->file)
      return false;
  return true;
}

// Whether the program is an interpreter, and not one that embeds it.
bool is_python_program();

bool start_python_paths();

// Differs between most of the Python paths that lead to one site. Zero where there is none.
uint64_t hash_of_python_path(PathDepth depth);

// The index of the innermost slot that returns into the interpreter, or else their number.
size_t first_in_interpreter(std::span<const ReturnSlot> slots);

struct PythonPath {
  const PythonStep* steps = nullptr;  // null if the thread has none
  std::span<const uint64_t> sites;    // innermost first, and valid until the next path is learned
};

// Of the calling thread, which is below a frame of the interpreter. Nothing if there is no room for it. Only
// one thread at a time may call this.
std::optional<PythonPath> learn_python_path(PathDepth depth);

}  // namespace ranktape::probe
