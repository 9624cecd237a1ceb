// The recorder's handler stands in the kernel in place of the program's, and the program is shown the one
// that it installed.
//
// Faults always pass through the recorder. Other signals that end a process are recorded only while their
// action is the default. A handler that asks for the alternate stack is also called by way of the recorder,
// because that stack may be the recorder's own, which the program does not expect.
#pragma once

#include <csignal>

namespace ranktape::probe {

void claim_signals();
void release_signals();

// sigaction(), as the program sees it. Signal-safe.
int change_action(int signal, const struct sigaction* wanted, struct sigaction* previous);

using SetHandler = sighandler_t (*)(int, sighandler_t);

// signal() or one of its variants, as the program sees it. `real` is libc's, which alone knows the flags to
// use: they depend on earlier calls of siginterrupt(). Signal-safe.
sighandler_t change_handler(SetHandler real, int signal, sighandler_t handler);

// The address of the signal's present handler, if that has replaced one of the program's. Otherwise zero.
// Signal-safe.
uint64_t handler_in_place_of_programs(int signal);

// Whether the program has a handler for a signal that may be part of its work, as those of timers are. Faults
// and requests to stop do not count.
bool program_awaits_signals();

using InfoHandler = void (*)(int, siginfo_t*, void*);

// Gives `handler` a signal for which the program has no action, and hides that from the program. Says
// whether the signal was free.
bool borrow_signal(int signal, InfoHandler handler);

// The real sigaction(). Signal-safe after its first use.
int kernel_action(int signal, const struct sigaction* wanted, struct sigaction* previous);

}  // namespace ranktape::probe
