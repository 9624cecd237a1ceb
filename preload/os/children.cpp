// Children that a signal has ended, as the program learns of them. The kernel tells nobody else.
#include <sys/wait.h>

#include <cstdio>

#include "preload/hook/imports.h"
#include "preload/hook/interpose.h"
#include "probe/tables/incidents.h"

namespace ranktape::preload {
namespace {

enum class Waiter : uint8_t { waitpid, wait, system, pclose };

// It was looked up when its hook was put in place, so this is signal-safe, as waitpid() is.
template <typename Function>
Function* real_waiter(Waiter waiter) {
  return reinterpret_cast<Function*>(child_hooks()[static_cast<size_t>(waiter)].real.get());
}

void note_child(pid_t pid, int signal, uint64_t caller) {
  const probe::KeepErrno keep_errno;
  if (!probe::is_recorded_process()) return;
  probe::note_incident({.caller = caller,
                        .values = {static_cast<uint64_t>(signal), static_cast<uint64_t>(pid)},
                        .kind = tape::IncidentKind::child_killed,
                        .layer = tape::Layer::os},
                       "", static_cast<uint64_t>(signal));
}

pid_t after_wait(pid_t child, const int* status, uint64_t caller) {
  if (child > 0 && WIFSIGNALED(*status)) note_child(child, WTERMSIG(*status), caller);
  return child;
}

pid_t waitpid_hook(pid_t pid, int* given, int options) {
  int own = 0;
  int* status = given != nullptr ? given : &own;
  return after_wait(real_waiter<decltype(waitpid_hook)>(Waiter::waitpid)(pid, status, options), status,
                    RANKTAPE_CALLER);
}

pid_t wait_hook(int* given) {
  int own = 0;
  int* status = given != nullptr ? given : &own;
  return after_wait(real_waiter<decltype(wait_hook)>(Waiter::wait)(status), status, RANKTAPE_CALLER);
}

// A shell reports its command's signal as a status, unless it has replaced itself with that command.
int after_shell(int status, uint64_t caller) {
  constexpr int kSignalBase = 128;
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - kSignalBase;
  if (status != -1 && signal > 0 && signal <= SIGSYS) note_child(0, signal, caller);
  return status;
}

int system_hook(const char* command) {
  const int status = real_waiter<decltype(system_hook)>(Waiter::system)(command);
  // With no command it only says whether there is a shell.
  return command != nullptr ? after_shell(status, RANKTAPE_CALLER) : status;
}

int pclose_hook(FILE* stream) {
  return after_shell(real_waiter<decltype(pclose_hook)>(Waiter::pclose)(stream), RANKTAPE_CALLER);
}

// In the order of Waiter.
constinit std::array child_hook_table = {
    RANKTAPE_IMPORT_HOOK("waitpid", waitpid_hook), RANKTAPE_IMPORT_HOOK("wait", wait_hook),
    RANKTAPE_IMPORT_HOOK("system", system_hook), RANKTAPE_IMPORT_HOOK("pclose", pclose_hook)};

}  // namespace

std::span<ImportHook> child_hooks() { return child_hook_table; }

}  // namespace ranktape::preload
