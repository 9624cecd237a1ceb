// Keeps the recorder in LD_PRELOAD when a launcher or wrapper sets that variable for the program it starts,
// as `mpirun -x LD_PRELOAD=...` does. A program that removes the variable is obeyed.
//
// These run between vfork() and exec, so they use only the stack.
#include "preload/os/exec.h"

#include <alloca.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "preload/hook/interpose.h"
#include "probe/core/next_function.h"
#include "probe/core/system.h"
#include "tape/format/variables.h"

using namespace ranktape;

namespace {

constexpr std::string_view kPreload = "LD_PRELOAD=";
constexpr std::string_view kLibrary = "libranktape.so";
constexpr size_t kMostVariables = 4096;

using Exec = int (*)(const char*, char* const*, char* const*);

constinit std::array<char, 4096> own_entry{};  // as LD_PRELOAD named this library
constinit Exec real_execve = nullptr;
constinit Exec real_execvpe = nullptr;

int exec_recorded(Exec exec, const char* program, char* const* arguments, char* const* environment) {
  size_t count = 0;
  size_t lacking = SIZE_MAX;
  bool wanted = false;
  for (; environment != nullptr && environment[count] != nullptr; count++) {
    const std::string_view assignment = environment[count];
    if (assignment.starts_with(kPreload) && assignment.find(kLibrary) == std::string_view::npos)
      lacking = count;
    const std::string_view name = assignment.substr(0, assignment.find('='));
    wanted = wanted || name == tape::kDirVariable || name == tape::kPatternVariable;
  }
  if (lacking == SIZE_MAX || !wanted || own_entry[0] == '\0' || count > kMostVariables)
    return exec(program, arguments, environment);
  auto** copy = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  std::copy_n(environment, count + 1, copy);
  const char* theirs = environment[lacking] + kPreload.size();
  copy[lacking] = static_cast<char*>(alloca(strlen(environment[lacking]) + strlen(own_entry.data()) + 2));
  stpcpy(stpcpy(stpcpy(stpcpy(copy[lacking], kPreload.data()), own_entry.data()), ":"), theirs);
  return exec(program, arguments, copy);
}

}  // namespace

void preload::prepare_exec(char** environment) {
  real_execve = RANKTAPE_REAL(execve);
  real_execvpe = RANKTAPE_REAL(execvpe);
  for (; *environment != nullptr; environment++) {
    const std::string_view assignment = *environment;
    const size_t at = assignment.starts_with(kPreload) ? assignment.find(kLibrary) : std::string_view::npos;
    if (at == std::string_view::npos) continue;
    const size_t begin = std::max(assignment.find_last_of(": ", at) + 1, kPreload.size());
    assignment.substr(begin, at + kLibrary.size() - begin).copy(own_entry.data(), own_entry.size() - 1);
  }
}

RANKTAPE_EXPORT int execve(const char* program, char* const* arguments, char* const* environment) noexcept {
  return exec_recorded(real_execve != nullptr ? real_execve : RANKTAPE_REAL(execve), program, arguments,
                       environment);
}

RANKTAPE_EXPORT int execvp(const char* program, char* const* arguments) noexcept {
  return exec_recorded(real_execvpe != nullptr ? real_execvpe : RANKTAPE_REAL(execvpe), program, arguments,
                       environ);
}
