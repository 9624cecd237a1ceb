// Fault rules: ACTION:POINT[,KEY=VALUE]... Nothing here allocates, because ranks use it too.
#pragma once

#include <optional>
#include <string_view>

#include "tape/format/tape.h"

namespace ranktape::inject {

inline constexpr size_t kMostRules = 16;

enum class Action : uint8_t { delay, stall, skip, fail, kill, segv, truncate, revoke, starve };
enum class Object : uint8_t { none, endpoint, segment, mkey, flush };

inline constexpr auto kActions = std::to_array<std::string_view>(
    {"delay", "stall", "skip", "fail", "kill", "segv", "truncate", "revoke", "starve"});
inline constexpr auto kObjects =
    std::to_array<std::string_view>({"", "endpoint", "segment", "mkey", "flush"});
inline constexpr auto kKeys = std::to_array<std::string_view>({"rank", "after", "p", "for", "seed", "times"});

struct Rule {
  std::string_view text;
  Action action = Action::delay;
  tape::Call call = tape::Call::none;  // `none` if the rule names an object instead
  Object object = Object::none;
  std::optional<int32_t> rank;
  uint64_t after = 0;
  double probability = 1;
  std::optional<uint64_t> duration_ns;
  std::optional<uint64_t> seed;
  uint64_t times = 0;  // the most firings in a rank
};

struct Mistake {
  enum class Kind : uint8_t { action, point, key, other };

  Kind kind;
  std::string_view word;
  const char* advice = "";
};

std::optional<Mistake> parse_rule(std::string_view text, Rule& rule);

// Removes and returns the first rule of a list, in which semicolons or newlines separate the rules. Empty at
// the end of the list.
std::string_view take_rule(std::string_view& list);

// The endpoint or mkey that a call creates, or `flush` if it is one.
Object object_of(tape::Call call);

}  // namespace ranktape::inject
