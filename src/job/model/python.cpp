#include "job/model/python.h"

#include <algorithm>

#include "tape/terms/python.h"

namespace ranktape::job {
namespace {

// A program that has the interpreter linked into it has code of its own in the same file.
bool is_interpreters(const stacks::Frame& frame, const tape::Binary* interpreter) {
  if (tape::is_named_like_python(frame.module)) return true;
  return interpreter != nullptr && frame.module == interpreter->path &&
         (frame.function.starts_with("Py") || frame.function.starts_with("_Py"));
}

}  // namespace

stacks::Frame frame_of(const tape::PythonFrame& frame) {
  return {.function = frame.function,
          .file = frame.file,
          .line = frame.line,
          .module = frame.file,
          .offset = static_cast<uint64_t>(frame.line),
          .origin = tape::is_installed_python(frame.file) ? stacks::Origin::system : stacks::Origin::user,
          .is_python = true};
}

std::vector<stacks::Frame> merged_frames_at(const Job& job, const Rank& rank, const tape::RawStack& stack,
                                            size_t index) {
  const bool is_native = index < stack.addresses.size();
  std::vector<stacks::Frame> frames;
  if (is_native) frames = job.frames_at(rank, stack.addresses[index]);
  if (stack.interpreter == 0) return frames;
  const RankDetails& details = job.details(rank);
  const tape::Binary* interpreter = details.binary_at(stack.interpreter);
  for (stacks::Frame& frame : frames)
    if (frame.origin == stacks::Origin::user &&
        (is_interpreters(frame, interpreter) || tape::is_installed_python(frame.module)))
      frame.origin = stacks::Origin::system;
  // A fault in the interpreter must not look like one in the script.
  const bool has_faulted = index == 0 && &stack == &details.end_stack && rank.end.is_trap();
  if (!stack.python.empty() && !has_faulted)
    std::erase_if(frames, [&](const stacks::Frame& frame) { return is_interpreters(frame, interpreter); });
  for (const tape::PythonFrame& frame : stack.python)
    if (is_native ? frame.native == index : frame.native >= index) frames.push_back(frame_of(frame));
  return frames;
}

}  // namespace ranktape::job
