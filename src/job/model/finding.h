// A finding as users read it. It is part of the model because a recording keeps those that were withdrawn.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ranktape::job {

enum class Outcome : uint8_t { running, healthy, hang, crash, error, interrupted, unknown };

// Whose fault it is.
enum class Blame : uint8_t { unknown, program, library, environment };

std::string_view name(Outcome outcome);
std::string_view name(Blame blame);

struct Place {
  int32_t rank = 0;
  std::string function;
  std::string file;
  int32_t line = 0;
  std::string callee;   // the function that it calls, if that is not MPI's but leads there
  bool is_own = false;  // it is in the program's own code

  bool is_own_line() const { return is_own && line != 0; }
};

struct Finding {
  std::string kind;
  Outcome outcome = Outcome::hang;  // what it makes of the job; `healthy` for a warning
  bool proven = false;              // that it happened
  bool culprits_proven = false;     // that these ranks, and no others, brought it about
  Blame blame = Blame::unknown;
  int32_t world = 0;
  std::string summary;
  std::vector<int32_t> culprits;
  std::vector<int32_t> victims;
  std::vector<Place> where;
  std::vector<std::string> evidence;
  std::string advice;
  bool withdrawn = false;
  bool is_slowness = false;    // a warning that is worth telling while the job runs
  bool is_in_library = false;  // a warning of a defect inside a library, which only `report` lists

  bool is_error() const { return outcome != Outcome::healthy; }
  bool has_same_cause(const Finding& other) const {
    return kind == other.kind && world == other.world && culprits == other.culprits;
  }
};

}  // namespace ranktape::job
