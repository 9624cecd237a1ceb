// Hydra and srun pass the whole environment on, and `run` tells Open MPI 5 which variables to forward. Open
// MPI 4 has settings for that too, but each aborts the job in combination with some other, and a launch agent
// aborts it on a host where the agent is missing. So the variables are added from inside mpirun. At worst,
// the remote ranks run unrecorded.
#include "preload/os/launcher.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "preload/hook/imports.h"
#include "preload/hook/interpose.h"
#include "probe/core/recorder.h"
#include "probe/core/system.h"
#include "probe/startup/watcher_start.h"

namespace ranktape::preload {
namespace {

constexpr std::string_view kPreload = "LD_PRELOAD=";
constexpr std::string_view kLibrary = "libranktape.so";

constinit bool is_launcher = false;
constinit probe::RealSymbol real_write("write");

// This library's path, as LD_PRELOAD has it.
std::string_view own_entry() {
  const char* given = getenv("LD_PRELOAD");
  const std::string_view list = given != nullptr ? given : "";
  const size_t at = list.find(kLibrary);
  const size_t begin = list.find_last_of(": ", at) + 1;
  return at != std::string_view::npos ? list.substr(begin, at + kLibrary.size() - begin) : "";
}

// `-x LD_PRELOAD=theirs` would replace ours.
void keep_own_entry(char*& argument) {
  const std::string_view given = argument;
  const std::string_view ours = own_entry();
  if (!given.starts_with(kPreload) || given.find(kLibrary) != std::string_view::npos || ours.empty()) return;
  char* both = probe::reserve<char>(given.size() + ours.size() + 2);
  if (both == nullptr) return;
  char* end = both + kPreload.copy(both, kPreload.size());
  end += ours.copy(end, ours.size());
  *end++ = ':';
  given.substr(kPreload.size()).copy(end, given.size());
  argument = both;
}

// The only sign that a host lacks ranktape is its loader's complaint, which the launcher prints.
ssize_t complaint_hook(int file, const void* bytes, size_t count) {
  constexpr size_t kLongestComplaint = 64 << 10;
  static constinit bool is_told = false;
  const std::string_view text(static_cast<const char*>(bytes),
                              file == STDERR_FILENO && !is_told ? std::min(count, kLongestComplaint) : 0);
  if (text.find("libranktape.so' from LD_PRELOAD cannot be preloaded (cannot open") !=
      std::string_view::npos) {
    const probe::KeepErrno keep_errno;
    is_told = true;
    probe::Path path;
    probe::format_into(path, "%s/another host%s", getenv(tape::kDirVariable), tape::kTroubleSuffix);
    const int note = probe::open_raw(path.data(), O_WRONLY | O_CREAT | O_EXCL);
    probe::format_into(path,
                       "ranktape is not installed there at the same path, so %s is missing. Install it at "
                       "that path on every host",
                       probe::own_library_path());
    probe::write_text(note, path.data());
    probe::close_raw(note);
  }
  return reinterpret_cast<decltype(&write)>(real_write.get())(file, bytes, count);
}

}  // namespace

void prepare_launcher(std::span<char*> arguments) {
  if (arguments.empty() || !tape::is_recording_wanted()) return;
  is_launcher = tape::is_launcher_name(arguments[0]);
  if (!is_launcher) return;
  for (size_t i = 1; i + 1 < arguments.size(); i++)
    if (std::string_view(arguments[i]) == "-x") keep_own_entry(arguments[i + 1]);
  if (tape::given_variable(tape::kDirVariable) != nullptr)
    hook_everywhere("write", real_write.get(), reinterpret_cast<void*>(complaint_hook));
}

// Open MPI 4 sets this variable in the environment of each program that it is about to launch.
RANKTAPE_EXPORT int opal_setenv(const char* name, const char* value, bool overwrites, char*** environment) {
  const auto real = RANKTAPE_REAL(opal_setenv);
  if (real == nullptr) return -1;
  if (is_launcher && std::string_view(name) == "OMPI_COMMAND") {
    for (const char* variable : tape::kForwarded)
      if (const char* ours = getenv(variable); ours != nullptr) real(variable, ours, false, environment);
    if (const char* path = getenv("LD_LIBRARY_PATH"); path != nullptr && own_entry() == kLibrary)
      real("LD_LIBRARY_PATH", path, false, environment);
  }
  return real(name, value, overwrites, environment);
}

}  // namespace ranktape::preload
