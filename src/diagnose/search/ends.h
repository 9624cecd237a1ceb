// Of the ranks that ended badly, the one that began it, as opposed to those that the launcher then ended.
#pragma once

#include "diagnose/search/causes.h"

namespace ranktape::diagnose {

struct EndVerdict {
  std::vector<Explanation> explanations;
  bool is_interrupted = false;  // from outside the job
  bool is_intended = false;     // one rank ended the job for all, with success
  bool has_vanished_ranks = false;
  bool were_killed_together = false;  // so their waits may say more than their deaths
};

EndVerdict judge_ends(const AnalyzedWorld& world, const CauseSearch& causes);

}  // namespace ranktape::diagnose
