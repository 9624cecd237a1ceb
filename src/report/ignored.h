// The warnings that the user has silenced with --ignore KIND[:PLACE].
#pragma once

#include <span>

#include "job/model/finding.h"

namespace ranktape::report {

// Whether a rule begins with the name of a kind of finding.
bool names_a_kind(std::string_view rule);

// A PLACE is a function, a file, or FILE:LINE, and may be any of the warning's. No error is ever ignored.
bool is_ignored(const job::Finding& finding, std::span<const std::string> rules);

}  // namespace ranktape::report
