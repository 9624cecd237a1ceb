// What the rules about the misuse of MPI share.
#pragma once

#include "diagnose/explanation.h"

namespace ranktape::diagnose {

// A defect of the program that is on record.
inline Mistake misuse_at(const job::Rank& rank, job::Site site, Facts facts, Ranks culprits, uint64_t times,
                         Doubt doubt = Doubt::none) {
  return {.explanation = {.facts = std::move(facts),
                          .culprits = sorted(std::move(culprits)),
                          .doubt = doubt,
                          .blame = job::Blame::program,
                          .is_proven = true,
                          .spot = {&rank, site},
                          .times = times},
          .origin = &rank,
          .site = site};
}

// Calls `visit` for each that a rank has seen, of the sorts from `first` to `last`.
template <typename Visit>
void for_each_seen(const AnalyzedWorld& world, tape::Misuse first, tape::Misuse last, Visit visit) {
  for (const job::Rank& rank : world.ranks)
    for (const job::Incident& incident : rank.incidents)
      if (const auto* misuse = incident.as<job::Misuse>();
          misuse != nullptr && misuse->sort >= first && misuse->sort <= last)
        visit(SeenMisuse{&rank, &incident});
}

inline Mistake mistake_of(const SeenMisuse& seen, Facts facts, Mistake::Harm harm = Mistake::Harm::none) {
  Mistake mistake =
      misuse_at(*seen.rank, seen.incident->site, std::move(facts), {seen.rank->rank}, seen.incident->count);
  mistake.time = seen.incident->latest;
  mistake.harm = harm;
  return mistake;
}

}  // namespace ranktape::diagnose
