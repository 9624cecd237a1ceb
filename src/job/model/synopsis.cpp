#include "job/model/synopsis.h"

namespace ranktape::job {

std::optional<Outcome> outcome_named(std::string_view text) {
  for (uint8_t number = 0; number <= static_cast<uint8_t>(Outcome::unknown); number++)
    if (name(static_cast<Outcome>(number)) == text) return static_cast<Outcome>(number);
  return std::nullopt;
}

}  // namespace ranktape::job
