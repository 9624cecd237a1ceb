// Model in, facts out. report/wording puts them into words.
#pragma once

#include "diagnose/explanation.h"

namespace ranktape::diagnose {

struct WorldExplanation {
  const AnalyzedWorld* world;
  Explanation explanation;
};

// It points into the job.
struct Diagnosis {
  job::Outcome outcome = job::Outcome::unknown;
  std::vector<std::unique_ptr<const AnalyzedWorld>> worlds;
  std::vector<WorldExplanation> findings;    // the most important first
  std::vector<WorldExplanation> suspicions;  // waits that were cut short before they could be called a hang
  bool has_stranded_ranks = false;  // they live, and are proven to wait for ever for ranks that have ended
};

Diagnosis diagnose(const job::Job& job);

}  // namespace ranktape::diagnose
