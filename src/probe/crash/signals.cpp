#include "probe/crash/signals.h"

#include <algorithm>

#include "probe/core/next_function.h"
#include "probe/core/recorder.h"
#include "probe/core/threads.h"
#include "probe/crash/ending.h"
#include "probe/crash/signal_frame.h"
#include "probe/tables/modules.h"

namespace ranktape::probe {
namespace {

constexpr std::array kFaults = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
constexpr std::array kTerminators = {SIGTERM, SIGINT,  SIGHUP,  SIGQUIT, SIGPIPE, SIGALRM,
                                     SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, SIGTRAP, SIGSYS};

constinit bool claimed = false;
constinit std::array<struct sigaction, NSIG> program_actions{};
constinit InfoHandler borrowing_handler = nullptr;

// The latest different handlers of SIGSEGV, also from before the recorder has started.
constinit std::array<sighandler_t, 8> fault_handlers{};
constinit uint32_t fault_handler_count = 0;

void note_handler(int signal, sighandler_t handler) {
  if (signal == SIGSEGV && handler != SIG_DFL && handler != SIG_IGN &&
      std::find(fault_handlers.begin(), fault_handlers.end(), handler) == fault_handlers.end())
    fault_handlers[__atomic_fetch_add(&fault_handler_count, 1, __ATOMIC_RELAXED) % fault_handlers.size()] =
        handler;
}

struct sigaction& program_action(int signal) {
  return program_actions[static_cast<size_t>(signal)];
}

bool is_fault(int signal) { return std::find(kFaults.begin(), kFaults.end(), signal) != kFaults.end(); }

// The first process of a container survives a signal whose action is the default.
bool is_terminator(int signal) {
  return recorder.pid != 1 &&
         std::find(kTerminators.begin(), kTerminators.end(), signal) != kTerminators.end();
}

bool has_flag(const struct sigaction& action, unsigned flag) {
  return (static_cast<unsigned>(action.sa_flags) & flag) != 0;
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
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), kernel_thread_id(), signal, info) != 0)
    syscall(SYS_tgkill, getpid(), kernel_thread_id(), signal);
}

Handler classify(const struct sigaction& action) {
  if (action.sa_handler == SIG_DFL) return Handler::none;
  const auto address = reinterpret_cast<uint64_t>(action.sa_handler);
  const std::string_view path = module_path_at(address);
  const bool only_reports = is_runtime_code(address) || path.find("/libgfortran") != path.npos ||
                            path.find("/libasan") != path.npos;
  return only_reports ? Handler::of_runtime : Handler::of_program;
}

// Whether the handler would run on the interrupted stack if there were no recorder. A coroutine's stack may
// be tiny, and Go takes over any alternate stack that it finds, so there SA_ONSTACK is always obeyed.
bool belongs_on_interrupted_stack(const struct sigaction& action, const SignalFrame& frame) {
  return !has_flag(action, SA_ONSTACK) ||
         (is_own_signal_stack(frame.context->uc_stack) && is_on_own_stack(frame.interrupted_stack_pointer()));
}

// The kernel passes all three arguments to a handler of either kind.
void run_handler(int signal, siginfo_t* info, ucontext_t* context, void* handler) {
  reinterpret_cast<InfoHandler>(handler)(signal, info, context);
  if (is_fault(signal) && is_recorded_process()) note_handler_returned(signal);
}

void on_signal(int signal, siginfo_t* info, void* context) {
  SignalFrame frame{info, static_cast<ucontext_t*>(context)};
  struct sigaction action = program_action(signal);
  bool is_moved = false;
  if (action.sa_handler != SIG_DFL && is_fresh_on_alternate_stack(frame) &&
      belongs_on_interrupted_stack(action, frame)) {
    is_moved = copy_to_interrupted_stack(frame);
    // After a stack overflow the kernel too would find no room for the handler, and end the process.
    if (!is_moved && signal == SIGSEGV) action.sa_handler = SIG_DFL;
  }
  if ((is_fault(signal) || action.sa_handler == SIG_DFL) && is_recorded_process())
    note_signal(is_fault(signal) ? tape::EndingKind::fault : tape::EndingKind::terminated, *frame.info,
                *frame.context, classify(action));
  if (action.sa_handler == SIG_DFL) return take_default_action(signal, frame.info, *frame.context);
  if (has_flag(action, SA_RESETHAND) && (is_fault(signal) || is_terminator(signal)))
    program_action(signal).sa_handler = SIG_DFL;
  void* handler = reinterpret_cast<void*>(action.sa_handler);
  if (is_moved) continue_on(frame, run_handler, signal, handler);
  run_handler(signal, frame.info, frame.context, handler);
}

bool needs_own_handler(int signal, const struct sigaction& wanted) {
  // Code that went round the wrappers has seen the recorder's handler, and may put it back.
  if (wanted.sa_sigaction == on_signal || wanted.sa_handler == SIG_IGN) return false;
  return is_fault(signal) ||
         (wanted.sa_handler == SIG_DFL ? is_terminator(signal) : has_flag(wanted, SA_ONSTACK));
}

int install_own_handler(int signal, const struct sigaction& wanted) {
  program_action(signal) = wanted;
  struct sigaction ours = wanted;
  ours.sa_sigaction = on_signal;
  ours.sa_flags |= SA_SIGINFO | SA_ONSTACK;
  // The recorder also has to see the signal that comes after a handler has been reset.
  if (is_fault(signal) || is_terminator(signal)) ours.sa_flags &= static_cast<int>(~SA_RESETHAND);
  if (wanted.sa_handler == SIG_DFL) sigfillset(&ours.sa_mask);
  return kernel_action(signal, &ours, nullptr);
}

bool is_stand_in(const struct sigaction& action) {
  return action.sa_sigaction == on_signal ||
         (action.sa_handler != SIG_DFL && action.sa_sigaction == tape::load(borrowing_handler));
}

// `installed` is the kernel's action.
struct sigaction visible_action(int signal, const struct sigaction& installed) {
  if (!is_stand_in(installed)) return installed;
  struct sigaction action = program_action(signal);
  // siginterrupt() changes this flag without calling the wrapper of sigaction().
  if (installed.sa_sigaction == on_signal)
    action.sa_flags = (action.sa_flags & ~SA_RESTART) | (installed.sa_flags & SA_RESTART);
  return action;
}

// Puts the recorder's handler in front of an action that was set without its knowledge.
void adopt_action(int signal) {
  struct sigaction action {};
  if (kernel_action(signal, nullptr, &action) == 0 && !is_stand_in(action) &&
      needs_own_handler(signal, action))
    install_own_handler(signal, action);
}

bool is_claimed(int signal) { return tape::load(claimed) && signal > 0 && signal < NSIG; }

// A child of vfork() has handlers of its own, but shares the memory that holds the program's.
bool owns_program_actions() { return getpid() == recorder.pid; }

}  // namespace

int kernel_action(int signal, const struct sigaction* wanted, struct sigaction* previous) {
  using Function = int (*)(int, const struct sigaction*, struct sigaction*);
  return reinterpret_cast<Function>(RANKTAPE_SYMBOL("sigaction"))(signal, wanted, previous);
}

void claim_signals() {
  tape::store(claimed, true);
  for (int signal = 1; signal < NSIG; signal++) adopt_action(signal);
}

void release_signals() {
  for (int signal = 1; signal < NSIG; signal++) {
    struct sigaction action {};
    if (kernel_action(signal, nullptr, &action) != 0 || !is_stand_in(action)) continue;
    action = visible_action(signal, action);
    kernel_action(signal, &action, nullptr);
  }
  tape::store(claimed, false);
}

int change_action(int signal, const struct sigaction* wanted, struct sigaction* previous) {
  if (wanted != nullptr) note_handler(signal, wanted->sa_handler);
  if (!is_claimed(signal)) return kernel_action(signal, wanted, previous);
  struct sigaction before {};
  if (kernel_action(signal, nullptr, &before) != 0) return -1;
  before = visible_action(signal, before);
  int result = 0;
  if (wanted != nullptr)
    result = needs_own_handler(signal, *wanted) && owns_program_actions()
                 ? install_own_handler(signal, *wanted)
                 : kernel_action(signal, wanted, nullptr);
  if (previous != nullptr && result == 0) *previous = before;
  return result;
}

sighandler_t change_handler(SetHandler real, int signal, sighandler_t handler) {
  struct sigaction before {};
  note_handler(signal, handler);
  before.sa_handler = real(signal, handler);
  if (!is_claimed(signal) || before.sa_handler == SIG_ERR) return before.sa_handler;
  const sighandler_t previous = visible_action(signal, before).sa_handler;
  if (owns_program_actions()) adopt_action(signal);
  return previous;
}

uint64_t handler_in_place_of_programs(int signal) {
  const sighandler_t current = program_action(signal).sa_handler;
  struct sigaction earlier {};
  for (const sighandler_t handler :
       std::span(fault_handlers).first(signal == SIGSEGV ? fault_handlers.size() : 0)) {
    // The program has put back a handler that came before its own.
    if (handler == current) break;
    earlier.sa_handler = handler;
    if (classify(earlier) == Handler::of_program) return reinterpret_cast<uint64_t>(current);
  }
  return 0;
}

bool program_awaits_signals() {
  constexpr std::array kNoWork = {SIGINT,  SIGTERM, SIGHUP, SIGQUIT, SIGXCPU,
                                  SIGXFSZ, SIGPIPE, SIGSYS, SIGTRAP, SIGWINCH};
  for (int signal = 1; signal < NSIG; signal++) {
    struct sigaction action {};
    if (is_fault(signal) || std::find(kNoWork.begin(), kNoWork.end(), signal) != kNoWork.end() ||
        kernel_action(signal, nullptr, &action) != 0)
      continue;
    action = visible_action(signal, action);
    if (action.sa_handler != SIG_IGN && classify(action) == Handler::of_program) return true;
  }
  return false;
}

bool borrow_signal(int signal, InfoHandler handler) {
  struct sigaction action {};
  if (kernel_action(signal, nullptr, &action) != 0) return false;
  if (action.sa_handler != SIG_DFL) return action.sa_sigaction == handler;
  program_action(signal) = action;
  tape::store(borrowing_handler, handler);
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  sigfillset(&action.sa_mask);
  return kernel_action(signal, &action, nullptr) == 0;
}

}  // namespace ranktape::probe
