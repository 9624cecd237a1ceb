#include "job/model/python.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "tape/terms/python.h"

namespace ranktape::job {
namespace {

// A program that has the interpreter linked into it has code of its own in the same file.
bool is_interpreters(const stacks::Frame& frame, const tape::Binary* interpreter) {
  if (interpreter == nullptr) return false;
  if (tape::is_named_like_python(frame.module)) return true;
  return frame.module == interpreter->path &&
         (frame.function.starts_with("Py") || frame.function.starts_with("_Py"));
}

stacks::Frame frame_of(const tape::PythonFrame& frame) {
  return {.function = frame.function,
          .file = frame.file,
          .line = frame.line,
          .module = frame.file,
          .offset = static_cast<uint64_t>(frame.line),
          .origin = frame.file.empty() || tape::is_installed_python(frame.file) ? stacks::Origin::system
                                                                                : stacks::Origin::user,
          .is_python = true};
}

stacks::Frame frame_of_site(const RankDetails& details, uint64_t site) {
  const std::string_view text = details.text(TextId{tape::text_of_python_site(site)});
  uint32_t file = 0;
  std::from_chars(text.data(), text.data() + text.size(), file);
  return frame_of({std::string(text.substr(text.find('\t') + 1)), std::string(details.text(TextId{file})),
                   tape::line_of_python_site(site)});
}

}  // namespace

std::vector<stacks::Frame> listed_frames(const Job& job, const Rank& rank, TextId list) {
  tape::RawStack stack;
  std::istringstream lines{std::string(job.text(rank, list))};
  for (tape::PythonFrame frame; (lines >> frame.line).ignore() && std::getline(lines, frame.function, '\t') &&
                                std::getline(lines, frame.file);)
    stack.python.push_back(frame);
  return job.frames(rank, stack);
}

std::vector<stacks::Frame> merged_frames_at(const Job& job, const Rank& rank, const tape::RawStack& stack,
                                            size_t index) {
  const bool is_native = index < stack.addresses.size();
  const RankDetails& details = job.details(rank);
  // The addresses of a path, too, have had 1 subtracted.
  if (is_native && tape::is_python_site(stack.addresses[index] + 1) &&
      details.binary_at(stack.addresses[index]) == nullptr)
    return {frame_of_site(details, stack.addresses[index] + 1)};
  std::vector<stacks::Frame> frames;
  if (is_native) frames = job.frames_at(rank, stack.addresses[index]);
  const tape::Binary* interpreter = stack.interpreter != 0 ? details.binary_at(stack.interpreter) : nullptr;
  for (stacks::Frame& frame : frames)
    if (frame.origin == stacks::Origin::user &&
        (is_interpreters(frame, interpreter) || tape::is_named_like_python(frame.module) ||
         tape::is_installed_python(frame.module)))
      frame.origin = stacks::Origin::system;
  // A fault in the interpreter must not look like one in the script.
  const bool has_faulted = index == 0 && &stack == &details.end_stack && rank.end.is_trap();
  // Before and after the script, the interpreter's public functions are all that says where it is.
  std::erase_if(frames, [&](const stacks::Frame& frame) {
    return is_interpreters(frame, interpreter) && !has_faulted &&
           (!stack.python.empty() || !frame.function.starts_with("Py"));
  });
  for (stacks::Frame& frame : frames)
    if (is_interpreters(frame, interpreter) && !has_faulted)
      std::tie(frame.file, frame.line) = std::pair("", 0);
  for (const tape::PythonFrame& frame : stack.python)
    if (is_native ? frame.native == index : frame.native >= index) frames.push_back(frame_of(frame));
  return frames;
}

}  // namespace ranktape::job
