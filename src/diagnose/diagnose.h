// Model in, findings out.
#pragma once

#include "diagnose/collectives.h"
#include "job/model.h"

namespace ranktape::diagnose {

struct Diagnosis {
  job::Outcome outcome = job::Outcome::unknown;
  std::vector<job::Finding> findings;  // the most important first
  std::vector<std::string> notes;
  std::map<std::pair<int32_t, int32_t>, RankSet>
      awaited;  // by world and rank, for those that wait for others
};

Diagnosis diagnose(const job::Job& job);

}  // namespace ranktape::diagnose
