// A thread of a rank: what the recorder knows of its calls, and what the kernel says of it.
#pragma once

#include <optional>

#include "base/units.h"
#include "job/model/operations.h"

namespace ranktape::job {

// A thread that has done nothing for this long waits, as far as other ranks are concerned.
inline constexpr uint64_t kSettled = 400 * kMillisecond;
// A thread that gets less of a processor than this is not at work.
inline constexpr double kIdleShare = 0.02;

enum class Activity : uint8_t {
  outside,  // of all recorded calls
  blocked,
  polling,  // it keeps testing for something, and finds nothing
};

// `unseen` is for a thread that the watcher did not look at.
enum class KernelState : uint8_t { unseen, running, sleeping, uninterruptible, stopped, traced, other };

// The last call that returned an error.
struct CallError {
  Time time = 0;
  Site site = 0;
  TextId message{};
  tape::Call call = tape::Call::none;
};

// What a wait of OpenSHMEM compares its variable with.
struct Condition {
  enum class Comparison : uint8_t { equal, unequal, greater, at_most, less, at_least };
  Comparison comparison;
  int64_t value;
};

struct Thread {
  int32_t tid = 0;
  bool is_recorded = false;  // if not, only the kernel's side is known
  bool of_runtime = false;   // started by MPI, UCX or the recorder, and not by the program
  bool is_inside = false;    // of `call`
  bool is_nested = false;    // another call runs below that one
  bool has_unknown_requests = false;
  Activity activity = Activity::outside;
  uint64_t quiet_ns = 0;  // since it last entered or left a call. Polls that find nothing do not count.
  Time left = 0;          // when the last call returned
  Operation call;         // the current call, or else the last one
  std::optional<Condition> condition;
  CallError error;

  KernelState state = KernelState::unseen;
  bool is_parked = false;  // it sleeps on a mutex with no time limit, so only its own process can wake it
  bool may_await_signal = false;  // it would count as parked, but a signal handler could wake it
  int32_t mutex_owner = 0;
  int32_t awaited_thread = 0;  // whose mutex or end it waits for, with no time limit
  int64_t system_call = -1;
  uint64_t asleep_ns = 0;  // since it last had a processor
  double processor_share = 0;

  bool is_programs() const { return is_recorded && !of_runtime; }
  bool waits() const { return activity != Activity::outside && quiet_ns >= kSettled; }
};

}  // namespace ranktape::job
