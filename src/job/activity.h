// What a rank is doing: its calls, its pending operations, and its state in a word.
#pragma once

#include <optional>

#include "job/model.h"

namespace ranktape::job {

// A thread that has done nothing for this long waits, as far as other ranks are concerned.
inline constexpr uint64_t kSettled = 400 * kMillisecond;
// A thread that gets less of a processor than this is not at work.
inline constexpr double kIdleShare = 0.02;

bool is_blocked(const tape::Thread& thread);
const tape::Flush* open_flush(const Rank& rank, const tape::Thread& thread);
// Whether the worker is gone, or has not been progressed for a while.
bool is_neglected(const Rank& rank, const tape::Worker& worker);
uint64_t idle_ns(const Rank& rank, const tape::Worker& worker);
bool is_polling(const Rank& rank, const tape::Thread& thread);

// Since any thread of the program entered or left a call.
uint64_t quiet_ns(const Rank& rank);

// The operations that the thread's current call waits for, or that it polls.
std::vector<const tape::Operation*> awaited(const Rank& rank, const tape::Thread& thread);

// Everything posted and not yet completed, oldest first. Probes are included.
std::vector<const tape::Operation*> pending(const Rank& rank);

// running, waiting, polling, outside, stopped, finished, crashed, aborted, exited, killed or lost
std::string_view state_of(const Rank& rank);

// The call that the rank is in or polls with, or nothing.
std::string_view call_of(const Rank& rank);

// The stack that tells most about a rank, or null: that of its ending, else of its main thread.
const tape::RawStack* main_stack(const Rank& rank);

}  // namespace ranktape::job
