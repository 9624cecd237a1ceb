#include "job/model/own_code.h"

#include <algorithm>

#include "base/paths.h"
#include "base/quantities.h"
#include "tape/terms/python.h"

namespace ranktape::job {
namespace {

using stacks::Frame;
using stacks::Origin;

// What a library was installed under, as in PREFIX/lib. Nothing if it is not installed.
std::optional<std::string_view> install_prefix(std::string_view library) {
  const size_t at = std::min(library.find("/lib/"), library.find("/lib64/"));
  if (at == std::string_view::npos) return std::nullopt;
  return at == 0 ? "/usr" : library.substr(0, at);
}

class Program {
 public:
  explicit Program(std::string_view path) : path_(path), directory_(directory_of(path)) {}

  bool is_executable(const Frame& frame) const {
    return frame.module == path_ && frame.origin == Origin::user && !tape::is_named_like_python(path_);
  }

  bool has(const Frame& frame) const {
    if (frame.origin != Origin::user || frame.is_borrowed) return false;
    if (frame.is_python || frame.module == path_) return frame.is_python || is_executable(frame);
    const std::string library = normal_path(frame.module);
    // Other packages may share the prefix, but those seldom come with lines.
    if (install_prefix(library)) return is_installed_with(library) && frame.line != 0;
    // A directory as high as /home or /tmp is no build tree.
    const std::string_view above = directory_of(directory_);
    return is_within(library, std::ranges::count(above, '/') >= 2 ? above : directory_);
  }

  bool is_installed_with(std::string_view library) const {
    const std::optional<std::string_view> prefix = install_prefix(library);
    return prefix == directory_ || (file_name(directory_) == "bin" && prefix == directory_of(directory_));
  }

 private:
  std::string_view path_;
  std::string_view directory_;
};

// An executable without lines that hands over at once to a library that came with it is a shell around that.
void mark_body_of_shell(std::span<Frame> frames, const Program& program) {
  constexpr ptrdiff_t kDeepestShell = 4;
  const auto is_shell = [&](const Frame& frame) { return program.is_executable(frame); };
  const auto shell = std::ranges::find_if(frames, is_shell);
  if (shell == frames.begin() || shell == frames.end() || shell->line != 0 ||
      std::ranges::count_if(frames, is_shell) > kDeepestShell)
    return;
  const Frame& called = shell[-1];
  if (called.origin == Origin::runtime || called.is_in_language_library() ||
      !program.is_installed_with(normal_path(called.module)))
    return;
  for (Frame& frame : frames) frame.is_own = frame.is_own || frame.module == called.module;
}

}  // namespace

void mark_own_frames(std::span<Frame> frames, std::string_view program_path,
                     std::span<const std::string> named) {
  const Program program(program_path);
  for (Frame& frame : frames) frame.is_own = program.has(frame);
  mark_body_of_shell(frames, program);

  const auto is_named = [&](const Frame& frame) {
    return frame.origin != Origin::runtime && std::ranges::any_of(named, [&](const std::string& path) {
             return is_within(frame.file, path) ||
                    (!frame.is_borrowed && is_within(normal_path(frame.module), path));
           });
  };
  const auto innermost = std::ranges::find_if(frames, is_named);
  if (innermost == frames.end()) return;
  for (auto frame = frames.begin(); frame != frames.end(); ++frame)
    frame->is_own = frame >= innermost && (frame->is_own || is_named(*frame));
}

}  // namespace ranktape::job
