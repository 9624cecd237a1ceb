// Looks further into a failure than its kind's rule does, and blames a library where the program's calls are
// in order.
#pragma once

#include "diagnose/symptom.h"

namespace ranktape::diagnose {

// `has_warnings` says that the world has mistakes on record, beside this error.
void inquire(const AnalyzedWorld& world, Explanation& error, bool has_warnings);

// In objections.cpp. `error` is a signal, a library-error, a flush-stalled or a stall.
Objection objection_to_library(const AnalyzedWorld& world, const Explanation& error, const Inquiry& inquiry);

}  // namespace ranktape::diagnose
