// The report as scripts read it. Its fields are a contract: they are added to, and never changed.
#pragma once

#include "report/decoder.h"
#include "report/diagnosis.h"
#include "report/survey.h"

namespace ranktape::report {

inline constexpr int kJsonSchema = 1;

// Since the epoch. The start is zero if it is not known.
std::pair<job::Time, job::Time> start_and_end(const job::Job& job);
Json job_json(const job::Manifest& manifest, job::Time start, job::Time end);

std::string finding_json(const job::Finding& finding);

// Past 1,024 ranks, and without `all_ranks`, it holds the culprits and one rank of each group of alike ranks.
// Only the first culprits then have their stacks.
std::string report_json(const job::Job& job, const WordedDiagnosis& diagnosis, const stacks::Symbols& symbols,
                        bool all_ranks);

// The same shape, for a job that was not recorded.
std::string attach_json(const job::Job& job, const Survey& survey, const stacks::Symbols& symbols);

}  // namespace ranktape::report
