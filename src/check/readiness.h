#pragma once

#include "check/results.h"

namespace ranktape::check {

// The host as this process sees it, including the resource limits that the launcher gave the process.
Readiness readiness_of_host();

}  // namespace ranktape::check
