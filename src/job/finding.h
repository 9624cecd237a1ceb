// What a diagnosis says.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ranktape::job {

enum class Outcome : uint8_t { running, healthy, hang, crash, error, interrupted, unknown };

// In the order in which they explain a failure.
enum class Kind : uint8_t {
  wrong_launcher,
  configuration,
  resource_limit,
  unloaded_library,
  symbol_clash,
  abi_mismatch,
  shm_exhausted,
  segment_gone,
  unregistered_address,
  stale_mkey,
  out_of_bounds,
  buffer_released,
  stack_overflow,
  rank_killed,
  rank_exited,
  completion_error,
  signal,
  rank_stopped,
  lock_held,
  flush_stalled,
  wait_unsatisfied,
  collective_mismatch,
  rank_outside,
  unmatched_message,
  deadlock,
  library_error,
  stall,
};

std::string_view name(Outcome outcome);
std::string_view name(Kind kind);
// A name that is not known is a stall.
Kind kind_named(std::string_view name);

struct Place {
  int32_t rank = 0;
  std::string function;
  std::string file;
  int32_t line = 0;
};

struct Finding {
  Kind kind = Kind::stall;
  Outcome outcome = Outcome::hang;  // what it makes of the job; `healthy` for a warning
  bool proven = false;
  int32_t world = 0;
  std::string summary;
  std::vector<int32_t> culprits;
  std::vector<int32_t> victims;
  std::vector<Place> where;
  std::vector<std::string> evidence;
  std::string advice;
  bool withdrawn = false;

  bool is_error() const { return outcome != Outcome::healthy; }
  bool has_same_cause(const Finding& other) const {
    return kind == other.kind && world == other.world && culprits == other.culprits;
  }
};

}  // namespace ranktape::job
