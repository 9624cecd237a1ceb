// Signals, threads, exits and unloading, and the start of recording.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "inject/faults.h"
#include "preload/hook/interpose.h"
#include "preload/os/exec.h"
#include "preload/os/launcher.h"
#include "probe/core/next_function.h"
#include "probe/core/threads.h"
#include "probe/crash/ending.h"
#include "probe/crash/signals.h"
#include "probe/tables/modules.h"

using namespace ranktape;

// Null unless the program was built with that sanitizer.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __asan_init();
[[gnu::weak, gnu::visibility("default")]] void __hwasan_init();
[[gnu::weak, gnu::visibility("default")]] void __lsan_init();
[[gnu::weak, gnu::visibility("default")]] void __tsan_init();
}

namespace {

int links_communication_library(dl_phdr_info* module, size_t /*size*/, void* /*unused*/) {
  const std::string_view path = module->dlpi_name;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("libmpi.") || name.starts_with("libmpi_") || name.starts_with("libmpich") ||
         name.starts_with("liboshmem") || name.starts_with("libucp.");
}

// The recorder reaches the kernel through the next sigaction(), which may be a sanitizer's. That works only
// once the sanitizer has started, which the loader would see to right after this library's constructor.
void start_sanitizers() {
  for (void (*start)() : {__asan_init, __hwasan_init, __lsan_init, __tsan_init})
    if (start != nullptr) start();
}

// Shells and launchers link no such library, and stay unrecorded. A program that loads one later, as Python
// does, starts at its first call.
void on_load(int count, char** arguments, char** environment) {
  probe::bind_to_libc();
  if (environ == nullptr) environ = environment;  // libc is about to do the same
  start_sanitizers();
  preload::prepare_exec(environment);
  // Looked up now, because a signal handler may be their first caller.
  struct sigaction action {};
  probe::kernel_action(SIGSEGV, nullptr, &action);
  inject::arm();
  preload::prepare_launcher({arguments, static_cast<size_t>(count)});
  if (dl_iterate_phdr(links_communication_library, nullptr) != 0) probe::start();
}
RANKTAPE_ON_LOAD(on_load);

sighandler_t set_handler(int signal, sighandler_t handler, unsigned flags) {
  struct sigaction wanted {};
  struct sigaction previous {};
  wanted.sa_handler = handler;
  wanted.sa_flags = static_cast<int>(flags);
  if (handler == SIG_ERR) errno = EINVAL;
  return handler != SIG_ERR && probe::change_action(signal, &wanted, &previous) == 0 ? previous.sa_handler
                                                                                     : SIG_ERR;
}

[[noreturn]] void leave(int status) {
  probe::note_exit(status);
  for (;;) syscall(SYS_exit_group, status);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name): libc's names

RANKTAPE_EXPORT int sigaction(int signal, const struct sigaction* wanted,
                              struct sigaction* previous) noexcept {
  return probe::change_action(signal, wanted, previous);
}

RANKTAPE_EXPORT sighandler_t signal(int signal, sighandler_t handler) noexcept {
  using Function = sighandler_t (*)(int, sighandler_t);
  if (!probe::is_claimed(signal))
    return reinterpret_cast<Function>(RANKTAPE_SYMBOL("signal"))(signal, handler);
  return set_handler(signal, handler, SA_RESTART);
}

// What signal() means in strict ISO C.
RANKTAPE_EXPORT sighandler_t __sysv_signal(int signal, sighandler_t handler) noexcept {
  return set_handler(signal, handler, SA_RESETHAND | SA_NODEFER);
}

RANKTAPE_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                   void* (*routine)(void*), void* argument) noexcept {
  return probe::create_thread(thread, attributes, routine, argument, RANKTAPE_CALLER);
}

RANKTAPE_EXPORT void _exit(int status) { leave(status); }

RANKTAPE_EXPORT void _Exit(int status) noexcept { leave(status); }

// dlopen() needs no wrapper, and one would break $ORIGIN: scanning here finds every library before it goes.
RANKTAPE_EXPORT int dlclose(void* handle) noexcept {
  if (probe::is_on()) probe::scan_modules();
  const int result = RANKTAPE_REAL(dlclose)(handle);
  probe::RealSymbol::forget_unloaded();
  if (probe::is_on()) probe::scan_modules();
  return result;
}

// AddressSanitizer refuses to start behind any preload unless told otherwise.
RANKTAPE_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }

// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
