#include "probe/crash/signals.h"

#include <algorithm>

#include "probe/core/next_function.h"
#include "probe/core/recorder.h"
#include "probe/crash/ending.h"
#include "probe/tables/modules.h"

namespace ranktape::probe {
namespace {

constexpr std::array kFaults = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
constexpr std::array kTerminators = {SIGTERM, SIGINT,  SIGHUP,  SIGQUIT, SIGPIPE, SIGALRM,
                                     SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, SIGTRAP, SIGSYS};

constinit bool claimed = false;
constinit std::array<struct sigaction, 32> program_actions{};

struct sigaction& program_action(int signal) {
  return program_actions[static_cast<size_t>(signal)];
}

bool is_fault(int signal) { return std::find(kFaults.begin(), kFaults.end(), signal) != kFaults.end(); }

template <typename Visit>
void for_each_signal(Visit visit) {
  for (int signal = 1; signal < static_cast<int>(program_actions.size()); signal++)
    if (is_claimed(signal)) visit(signal);
}

// The signal is queued again and taken when the handler returns, so a core shows the original place.
void take_default_action(int signal, siginfo_t* info, ucontext_t& context) {
  const struct sigaction none {};
  kernel_action(signal, &none, nullptr);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
  sigdelset(&context.uc_sigmask, signal);
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info) != 0)
    syscall(SYS_tgkill, getpid(), gettid(), signal);
}

Handler classify(const struct sigaction& action) {
  if (action.sa_handler == SIG_DFL) return Handler::none;
  const auto address = reinterpret_cast<uint64_t>(action.sa_handler);
  const std::string_view path = module_path_at(address);
  const bool only_reports = tape::is_runtime_library(path) || path.find("/libgfortran") != path.npos ||
                            path.find("/libasan") != path.npos;
  return only_reports ? Handler::of_runtime : Handler::of_program;
}

void on_signal(int signal, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  const struct sigaction action = program_action(signal);
  const bool recorded = is_recorded_process();
  if (recorded)
    note_signal(is_fault(signal) ? tape::EndingKind::fault : tape::EndingKind::terminated, *info, context,
                classify(action));
  if (action.sa_handler == SIG_DFL) return take_default_action(signal, info, context);
  if ((static_cast<unsigned>(action.sa_flags) & SA_RESETHAND) != 0)
    program_action(signal).sa_handler = SIG_DFL;
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, raw_context);
  } else {
    action.sa_handler(signal);
  }
  if (recorded) note_handler_returned(signal);
}

int install(int signal, const struct sigaction& wanted) {
  // Code that went round the wrappers has seen the recorder's handler, and may put it back.
  if (wanted.sa_sigaction == on_signal || wanted.sa_handler == SIG_IGN ||
      (wanted.sa_handler != SIG_DFL && !is_fault(signal)))
    return kernel_action(signal, &wanted, nullptr);
  program_action(signal) = wanted;
  struct sigaction ours = wanted;
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | (wanted.sa_flags & (SA_NODEFER | SA_RESTART));
  if (wanted.sa_handler == SIG_DFL) sigfillset(&ours.sa_mask);
  return kernel_action(signal, &ours, nullptr);
}

struct sigaction visible_action(int signal) {
  struct sigaction action {};
  kernel_action(signal, nullptr, &action);
  return action.sa_sigaction == on_signal ? program_action(signal) : action;
}

}  // namespace

int kernel_action(int signal, const struct sigaction* wanted, struct sigaction* previous) {
  using Function = int (*)(int, const struct sigaction*, struct sigaction*);
  return reinterpret_cast<Function>(RANKTAPE_SYMBOL("sigaction"))(signal, wanted, previous);
}

bool is_claimed(int signal) {
  // The first process of a container survives a signal whose action is the default.
  return tape::load(claimed) &&
         (is_fault(signal) || (recorder.pid != 1 && std::find(kTerminators.begin(), kTerminators.end(),
                                                              signal) != kTerminators.end()));
}

void claim_signals() {
  tape::store(claimed, true);
  for_each_signal([](int signal) { install(signal, visible_action(signal)); });
}

void release_signals() {
  for_each_signal([](int signal) {
    const struct sigaction action = visible_action(signal);
    kernel_action(signal, &action, nullptr);
  });
  tape::store(claimed, false);
}

int change_action(int signal, const struct sigaction* wanted, struct sigaction* previous) {
  if (!is_claimed(signal)) return kernel_action(signal, wanted, previous);
  const struct sigaction before = visible_action(signal);
  int result = 0;
  // A child of vfork() has handlers of its own, but shares the table of the program's.
  if (wanted != nullptr)
    result = getpid() == recorder.pid ? install(signal, *wanted) : kernel_action(signal, wanted, nullptr);
  if (previous != nullptr) *previous = before;
  return result;
}

}  // namespace ranktape::probe
