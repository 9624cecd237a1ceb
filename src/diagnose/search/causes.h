// Ranks the candidates for what lies behind a failure that has been described.
#pragma once

#include "diagnose/explanation.h"

namespace ranktape::diagnose {

class CauseSearch {
 public:
  explicit CauseSearch(const AnalyzedWorld& world);

  // These give the cause, with `plain` as its symptom, or else `plain`.
  Explanation behind_end(const job::Rank& rank, Explanation plain) const;
  Explanation behind_hang(Explanation plain) const;

  // The mistakes on record, one for each kind and line, apart from those that are among `errors`.
  std::vector<Explanation> warnings(std::span<const Explanation> errors) const;

 private:
  std::optional<Explanation> best_cause(const Symptom& symptom) const;
  std::optional<Explanation> cause_on_another_rank(const Symptom& symptom) const;
  std::vector<const job::Rank*> ranks_to_examine(const Explanation& hang) const;

  const AnalyzedWorld& world_;
  std::vector<Mistake> mistakes_;                        // by the table, then by time
  std::multimap<int32_t, const Mistake*> by_concerned_;  // under their origin and their target
};

// Puts `cause` in the place of `symptom`, whose ranks become its victims.
Explanation with_symptom(Explanation cause, Explanation symptom);

}  // namespace ranktape::diagnose
