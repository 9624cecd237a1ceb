#include "diagnose/rules/remote_access.h"

namespace ranktape::diagnose {
namespace {

Explanation programs_mistake(Facts facts, const job::Rank& culprit, job::Site site, bool is_recorded) {
  return Explanation{.facts = std::move(facts),
                     .culprits = {culprit.rank},
                     .blame = job::Blame::program,
                     .spot = {&culprit, site}}
      .rests_on_record(is_recorded);
}

}  // namespace

Mistake mistake_of(Facts facts, const BadAccess& bad, const job::Rank& culprit, job::Site site) {
  // A region that was released long ago may have left the target's table.
  const bool is_recorded = bad.landing != BadAccess::Landing::past_region || bad.target->has_all_regions;
  return {programs_mistake(std::move(facts), culprit, site, is_recorded),
          bad.origin,
          bad.access->time,
          bad.access->site,
          bad.access->writes ? Mistake::Harm::bad_write : Mistake::Harm::bad_read,
          bad.target,
          bad.address,
          bad.address + bad.access->bytes};
}

Mistake mistake_of(Facts facts, const AnalyzedWorld& world, const AsymmetricArgument& bad) {
  return {programs_mistake(std::move(facts), *bad.rank, bad.incident->site, true),
          bad.rank,
          bad.incident->latest,
          bad.incident->site,
          Mistake::Harm::bad_read,
          world.find(bad.argument->peer)};
}

TransportFailure failure_of(Facts facts, const AnalyzedWorld& world, const FailedRequest& failed,
                            const job::Rank& culprit, bool is_recorded) {
  const job::BadCompletion& completion = *failed.completion;
  const bool is_withdrawal = failed.reason == FailedRequest::Reason::withdrawn_region;
  const job::Site site = is_withdrawal                        ? failed.region->life.end_site
                         : &culprit == failed.connection.rank ? failed.post->site
                                                              : 0;
  Explanation found = programs_mistake(std::move(facts), culprit, site, is_recorded);
  if (!completion.is_programs) found.blame = job::Blame::unknown;
  for (const job::Rank& rank : world.ranks)
    if (!rank.bad_completions.empty()) found.victims.push_back(rank.rank);
  return {std::move(found), completion.time, completion.is_programs};
}

}  // namespace ranktape::diagnose
