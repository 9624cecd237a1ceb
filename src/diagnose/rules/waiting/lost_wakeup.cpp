// lost-wakeup: a thread waits for an event of UCP or verbs that has been missed, or that cannot come.
#include "diagnose/explanation.h"

namespace ranktape::diagnose {

std::optional<Claim> LostWakeup::weigh(const WaitGraph& /*graph*/, const Root& root) {
  if (root.shape != Root::Shape::dead_end || !root.edges[0].is(Dependency::event)) return std::nullopt;
  const WaitEdge& sleeper = root.edges[0];
  return Claim{sleeper.need->missed_event->is_sure ? Clue::kRecorded : Clue::kCircumstance, {sleeper}};
}

Explanation LostWakeup::of_waits(const WaitGraph& /*graph*/, const Claim& claim) {
  const WaitEdge& sleeper = claim.edges[0];
  const MissedEvent& missed = *sleeper.need->missed_event;
  return {.facts = LostWakeup{sleeper, missed},
          .culprits = {sleeper.rank().rank},
          .doubt = missed.is_sure ? Doubt::none : Doubt::circumstantial,
          .blame = job::Blame::program,
          .spot = Spot::of(sleeper)};
}

}  // namespace ranktape::diagnose
