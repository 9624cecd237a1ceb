// A summary to paste into a bug report, with what maintainers always ask for.
#pragma once

#include "report/diagnosis.h"
#include "stacks/symbols.h"

namespace ranktape::report {

// Under 20 KB, however large the job.
std::string report_markdown(const job::Job& job, const WordedDiagnosis& diagnosis,
                            const stacks::Symbols& symbols);

}  // namespace ranktape::report
