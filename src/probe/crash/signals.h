// The recorder's handler stays in the kernel, and the program is shown the one that it installed.
//
// Faults always pass through the recorder. Other signals that end a process do so only while their action
// is the default, so that no signal that the program handles or ignores behaves differently.
#pragma once

#include <csignal>

namespace ranktape::probe {

void claim_signals();
void release_signals();

// sigaction(), as the program sees it. Signal-safe.
int change_action(int signal, const struct sigaction* wanted, struct sigaction* previous);

// Signal-safe.
bool is_claimed(int signal);

// The real sigaction(). Signal-safe after its first use.
int kernel_action(int signal, const struct sigaction* wanted, struct sigaction* previous);

}  // namespace ranktape::probe
