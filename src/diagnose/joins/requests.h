// Requests that a rank starts and never completes.
#pragma once

#include <optional>

#include "job/model/rank.h"

namespace ranktape::diagnose {

struct RequestPile {
  uint64_t pending;               // in all
  const job::Operation* example;  // from the line that has started most of them
};

// Nothing unless there are far more than programs have under way on purpose.
std::optional<RequestPile> request_pile_of(const job::Rank& rank);

}  // namespace ranktape::diagnose
