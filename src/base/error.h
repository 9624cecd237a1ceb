#pragma once

#include <stdexcept>

namespace ranktape {

// A problem with the user's input or environment, as opposed to a broken invariant. The text names the cause
// and the next step.
struct UserError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A command line that lacks a part, or names something that the command does not have.
struct UsageError : UserError {
  using UserError::UserError;
};

}  // namespace ranktape
