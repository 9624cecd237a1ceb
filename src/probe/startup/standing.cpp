#include "probe/startup/standing.h"

#include <unistd.h>

#include "probe/core/recorder.h"
#include "probe/core/system.h"
#include "tape/format/launcher.h"
#include "tape/terms/programs.h"

namespace ranktape::probe {
namespace {

using ProcPath = std::array<char, 64>;

std::string_view executable_of(int32_t pid, Path& room) {
  ProcPath path;
  format_into(path, "/proc/%d/exe", pid);
  return {room.data(),
          static_cast<size_t>(std::max<ssize_t>(readlink(path.data(), room.data(), room.size()), 0))};
}

int32_t parent_of(int32_t pid) {
  ProcPath path;
  format_into(path, "/proc/%d/stat", pid);
  std::array<char, 256> buffer;
  // "PID (NAME) STATE PARENT"
  const std::string_view text = read_into(path.data(), buffer);
  const size_t at = text.rfind(") ");
  return at != std::string_view::npos && at + 4 < text.size() ? tape::leading_number(&text[at + 4]) : -1;
}

// False also if it may not be looked at, as a daemon of root's.
bool has_same_rank(int32_t pid, const tape::LauncherRank& own) {
  using Room = std::array<char, 1 << 20>;
  auto* room = reserve<Room>(1);
  if (room == nullptr) return false;
  ProcPath path;
  format_into(path, "/proc/%d/environ", pid);
  const std::string_view all = read_into(path.data(), *room);
  const tape::LauncherRank theirs = tape::launcher_rank_of([&](std::string_view name) -> const char* {
    for (size_t at = 0; at < all.size(); at = std::min(all.find('\0', at), all.size()) + 1)
      if (all.substr(at).starts_with(name) && all.substr(at + name.size()).starts_with('='))
        return all.data() + at + name.size() + 1;
    return nullptr;
  });
  unmap_raw(room, sizeof *room);
  return theirs.launcher == own.launcher && theirs.rank == own.rank && theirs.job_key == own.job_key;
}

}  // namespace

tape::Standing own_standing() {
  using tape::Standing;
  const KeepErrno keep_errno;
  const tape::LauncherRank own = tape::launcher_rank_of(getenv);
  if (own.rank < 0 || !tape::is_recording_wanted()) return Standing::none;
  Path room;
  const std::string_view program = executable_of(getpid(), room);
  if (tape::is_wrapper(program) || tape::is_daemon(program) ||
      tape::is_program_among(program, {"ranktape", "ssh"}))
    return Standing::none;
  const bool is_tool = tape::is_system_tool(program);
  Standing standing = Standing::launched;
  for (int32_t pid = getppid(); pid > 0 && has_same_rank(pid, own); pid = parent_of(pid)) {
    if (is_tool || !tape::is_wrapper(executable_of(pid, room))) return Standing::none;
    standing = Standing::below_wrapper;
  }
  return standing;
}

}  // namespace ranktape::probe
