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

// These are signal-safe, so they are looked up before a handler can be their first caller.
constinit probe::RealSymbol real_signal("signal");
constinit probe::RealSymbol real_sysv_signal("sysv_signal");
constinit probe::RealSymbol real_sigset("sigset");
constinit probe::RealSymbol real_sigaltstack("sigaltstack");
constinit std::array real_jumps = {probe::RealSymbol("longjmp"), probe::RealSymbol("_longjmp"),
                                   probe::RealSymbol("siglongjmp"), probe::RealSymbol("__longjmp_chk")};

sighandler_t set_handler(probe::RealSymbol& real, int signal, sighandler_t handler) {
  return probe::change_handler(reinterpret_cast<probe::SetHandler>(real.get()), signal, handler);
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
  for (probe::RealSymbol* real : {&real_signal, &real_sysv_signal, &real_sigset, &real_sigaltstack})
    real->get();
  for (probe::RealSymbol& real : real_jumps) real.get();
  probe::kernel_action(SIGSEGV, nullptr, nullptr);  // likewise for sigaction()
  inject::arm();
  preload::prepare_launcher({arguments, static_cast<size_t>(count)});
  if (dl_iterate_phdr(links_communication_library, nullptr) != 0) probe::start();
}
RANKTAPE_ON_LOAD(on_load);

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

#define RANKTAPE_SET_HANDLER(name, real)                                         \
  RANKTAPE_EXPORT sighandler_t name(int signal, sighandler_t handler) noexcept { \
    return set_handler(real, signal, handler);                                   \
  }
RANKTAPE_SET_HANDLER(signal, real_signal)
RANKTAPE_SET_HANDLER(bsd_signal, real_signal)
RANKTAPE_SET_HANDLER(ssignal, real_signal)
RANKTAPE_SET_HANDLER(sysv_signal, real_sysv_signal)
RANKTAPE_SET_HANDLER(__sysv_signal, real_sysv_signal)  // what signal() means in strict ISO C
RANKTAPE_SET_HANDLER(sigset, real_sigset)

RANKTAPE_EXPORT int sigaltstack(const stack_t* wanted, stack_t* previous) noexcept {
  const int result = reinterpret_cast<decltype(&sigaltstack)>(real_sigaltstack.get())(wanted, previous);
  if (result != 0) return result;
  if (previous != nullptr && probe::is_own_signal_stack(*previous)) *previous = {nullptr, SS_DISABLE, 0};
  if (wanted != nullptr) probe::use_signal_stack_if_none();
  return 0;
}

// Each has its real name only for the linker, because <setjmp.h> may redirect that name to another.
#define RANKTAPE_JUMP(name, index)                                                  \
  RANKTAPE_EXPORT void wrapped_##name(void* target, int value) asm(#name);          \
  void wrapped_##name(void* target, int value) {                                    \
    probe::note_jump();                                                             \
    reinterpret_cast<void (*)(void*, int)>(real_jumps[index].get())(target, value); \
  }
RANKTAPE_JUMP(longjmp, 0)
RANKTAPE_JUMP(_longjmp, 1)
RANKTAPE_JUMP(siglongjmp, 2)
RANKTAPE_JUMP(__longjmp_chk, 3)

RANKTAPE_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                   void* (*routine)(void*), void* argument) noexcept {
  return probe::create_thread(thread, attributes, routine, argument);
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
