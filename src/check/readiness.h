#pragma once

#include "check/results.h"

namespace ranktape::check {

// As this process finds it, with the limits that the launcher has given it.
Readiness readiness_of_host();

}  // namespace ranktape::check
