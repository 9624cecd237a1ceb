// Signals, threads, exits and unloading, and the start of recording.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "inject/faults.h"
#include "preload/hook/bypasses.h"
#include "preload/hook/imports.h"
#include "preload/hook/interpose.h"
#include "preload/mpi/abi.h"
#include "preload/os/bindings.h"
#include "preload/os/exec.h"
#include "preload/os/launcher.h"
#include "preload/python/exceptions.h"
#include "probe/core/helper_thread.h"
#include "probe/core/next_function.h"
#include "probe/core/old_libc.h"
#include "probe/core/threads.h"
#include "probe/crash/ending.h"
#include "probe/crash/signals.h"
#include "probe/startup/standing.h"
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

// AddressSanitizer refuses to start behind any preload unless told otherwise. The defaults that it would have
// got without the recorder are kept.
const char* asan_defaults() {
  constexpr const char* kName = "__asan_default_options";
  constexpr std::string_view kOwn = "verify_asan_link_order=0:";
  static constinit std::array<char, 4096> joined{};
  void* first = probe::first_definition(kName);
  void* function = probe::is_own_code(first) ? probe::next_definition(kName) : first;
  const char* given = function != nullptr ? reinterpret_cast<const char* (*)()>(function)() : nullptr;
  const std::string_view theirs = given != nullptr ? given : "";
  if (kOwn.size() + theirs.size() >= joined.size()) return given;
  theirs.copy(&joined[kOwn.copy(joined.data(), kOwn.size())], theirs.size());
  return joined.data();
}

// The recorder reaches the kernel through the next sigaction(), which may be a sanitizer's. That works only
// once the sanitizer has started, which the loader would see to right after this library's constructor.
void start_sanitizers() {
  // The program's own definition comes before the exported one.
  if (void* first = probe::first_definition("__asan_default_options"); !probe::is_own_code(first))
    preload::hook_everywhere("__asan_default_options", first, reinterpret_cast<void*>(&asan_defaults));
  for (void (*start)() : {__asan_init, __hwasan_init, __lsan_init, __tsan_init})
    if (start != nullptr) start();
}

// Code that bypasses the recorder may also have finalized MPI.
void before_exit(int /*status*/, void* /*unused*/) {
  if (!probe::is_recorded_process() || probe::recorder.tape.process->phase != tape::Phase::running) return;
  preload::check_for_bypasses();
  tape::Process& process = *probe::recorder.tape.process;
  if (process.lost[static_cast<size_t>(tape::Loss::bound_past)] == 0 &&
      process.lost[static_cast<size_t>(tape::Loss::looked_up)] == 0)
    return;
  if (int finalized = 0; RANKTAPE_PMPI(Finalized, &finalized) == 0 && finalized != 0)
    process.phase = tape::Phase::finalized;
}

constinit int quick_status = 0;

// Shells, launchers and a rank's children stay unrecorded, unless they make a call.
void start_if_rank() {
  const bool communicates = dl_iterate_phdr(links_communication_library, nullptr) != 0;
  const tape::Standing standing = communicates ? tape::Standing::none : probe::own_standing();
  if (communicates || standing != tape::Standing::none) probe::start(standing);
}

void on_load(int count, char** arguments, char** environment) {
  probe::bind_to_libc();
  if (!probe::has_glibc()) return;
  if (environ == nullptr) environ = environment;  // libc is about to do the same
  start_sanitizers();
  preload::prepare_exec(environment);
  for (probe::RealSymbol* real : {&real_signal, &real_sysv_signal, &real_sigset, &real_sigaltstack})
    real->get();
  for (probe::RealSymbol& real : real_jumps) real.get();
  probe::kernel_action(SIGSEGV, nullptr, nullptr);  // likewise for sigaction()
  preload::mend_bindings_at_start();
  probe::set_bypass_check(preload::check_for_bypasses);
  probe::watch_exit();
  on_exit(before_exit, nullptr);
  at_quick_exit([] { probe::note_exit(quick_status); });
  inject::arm();
  preload::prepare_launcher({arguments, static_cast<size_t>(count)});
  preload::prepare_python();
  start_if_rank();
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
  preload::notice_python_start(signal);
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

// Its handlers may still finalize MPI, so the end is recorded by the last of them.
RANKTAPE_EXPORT void wrapped_quick_exit(int status) asm("quick_exit");
void wrapped_quick_exit(int status) {
  quick_status = status;
  RANKTAPE_REAL(quick_exit)(status);
}

RANKTAPE_EXPORT void _Exit(int status) noexcept { leave(status); }

// dlopen() needs no wrapper, and one would break $ORIGIN: scanning here finds every library before it goes.
RANKTAPE_EXPORT int dlclose(void* handle) noexcept {
  if (probe::is_on()) probe::scan_modules();
  preload::check_before_unloading(handle);
  const int result = RANKTAPE_REAL(dlclose)(handle);
  probe::RealSymbol::forget_unloaded();
  preload::forget_mended_plugins();
  if (probe::is_on()) probe::scan_modules();
  return result;
}

RANKTAPE_EXPORT const char* __asan_default_options() {
  probe::bind_to_libc();
  return asan_defaults();
}

// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
