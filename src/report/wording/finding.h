// Puts what a rule found into words.
#pragma once

#include "diagnose/explanation.h"

namespace ranktape::report {

job::Finding finding_of(const diagnose::AnalyzedWorld& world, const diagnose::Explanation& explanation);

}  // namespace ranktape::report
