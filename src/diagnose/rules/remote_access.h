// What the kinds about remote accesses share: how a bad access or a failed request becomes a finding.
#pragma once

#include "diagnose/explanation.h"

namespace ranktape::diagnose {

// `site` is that of `culprit`.
Mistake mistake_of(Facts facts, const BadAccess& bad, const job::Rank& culprit, job::Site site);
Mistake mistake_of(Facts facts, const AnalyzedWorld& world, const AsymmetricArgument& bad);

// The other ranks with bad completions are its victims.
TransportFailure failure_of(Facts facts, const AnalyzedWorld& world, const FailedRequest& failed,
                            const job::Rank& culprit, bool is_recorded);

}  // namespace ranktape::diagnose
