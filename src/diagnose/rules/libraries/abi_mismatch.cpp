// abi-mismatch: code that was built against another release of a library misreads its structures.
#include "diagnose/explanation.h"

namespace ranktape::diagnose {

void AbiMismatch::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  for (const job::Rank& rank : world.ranks)
    for (const job::Incident& incident : rank.incidents)
      if (incident.as<job::WrongStride>() != nullptr)
        mistakes.push_back({.explanation = {.facts = AbiMismatch{&rank, &incident},
                                            .culprits = {rank.rank},
                                            .doubt = Doubt::none,
                                            .blame = job::Blame::environment,
                                            .is_proven = true,
                                            .spot = {&rank, incident.caller}},
                            .origin = &rank,
                            .time = incident.latest,
                            .site = incident.site,
                            .harm = Mistake::Harm::wrong_value});
}

}  // namespace ranktape::diagnose
