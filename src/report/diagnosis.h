// A job's diagnosis in words. Every view shows this one.
#pragma once

#include "diagnose/joins/rank_set.h"
#include "job/model/job.h"
#include "report/time_spent.h"

namespace ranktape::report {

using diagnose::RankSet;

// It does not point into the job.
struct WordedDiagnosis {
  job::Outcome outcome = job::Outcome::unknown;
  std::vector<job::Finding> findings;  // the most important first
  std::vector<std::string> notes;
  bool has_stranded_ranks = false;  // they live, and are proven to wait for ever for ranks that have ended
  // By world and rank: whom it waits for. Only if it was asked for.
  std::vector<std::vector<RankSet>> awaited;
  std::vector<TimeSpent> times;  // of the worlds that ran for long enough. Likewise.
};

enum class Extra : uint8_t { none, awaited, times };

WordedDiagnosis diagnosis_of(const job::Job& job, Extra extra = Extra::none);

}  // namespace ranktape::report
