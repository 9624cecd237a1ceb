#pragma once

#include <stdexcept>

namespace ranktape {

// Bad input or surroundings, as opposed to a broken invariant. The text names the cause and the next step.
struct UserError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace ranktape
