// The words for a collective-mismatch that has been traced back to where the ranks first parted.
#include "report/wording/sides.h"

namespace ranktape::report {

void word(Writer& out, const diagnose::Divergence& facts) {
  const job::Rank& rank = *facts.more.rank;
  PlacedCall surplus(out.job, rank, facts.surplus);
  PlacedCall other = facts.matched ? PlacedCall(out.job, *facts.fewer.rank, *facts.matched)
                                   : PlacedCall(out.job, rank, {.site = facts.usual});
  const auto parting = lead_with_parting(surplus, other);
  const std::string more = ranks_text(facts.more.ranks);
  const std::string fewer = ranks_text(facts.fewer.ranks);
  const std::string comm = comm_text(out.job, rank, facts.comm);
  const bool is_left_out = out.found.culprits == facts.fewer.ranks;

  if (facts.matched && is_left_out) {
    out.say("{} left out {}, which {} called, and went on to {}.", capitalized(fewer), surplus.text(), more,
            other.text());
  } else if (facts.matched) {
    out.say("{} called {} where {} called {}.", capitalized(more), surplus.text(), fewer, other.text());
  } else if (facts.fewer.calls == 0 && is_left_out) {
    out.say("{} left out {}, which {} called.", capitalized(fewer), surplus.text(), more);
  } else if (facts.fewer.calls == 0) {
    out.say("{} called {}, and {} did not.", capitalized(more), surplus.text(), fewer);
  } else {
    out.say("{} called {} {} often than {}.", capitalized(is_left_out ? fewer : more), surplus.text(),
            is_left_out ? "less" : "more", is_left_out ? more : fewer);
  }
  if (facts.has_rejoined) {
    out.say(" MPI matched that with another call on {}, and they have been out of step since.", comm);
  } else {
    out.say(" MPI matched the two on {}, and until then all had made the same call there.", comm);
  }

  if (facts.surplus.number != 0)
    out.add_evidence("they parted at collective {} of {}, which on rank {} was {}", facts.surplus.number,
                     rank.comm(facts.comm)->collectives_entered, rank.rank, surplus.mpi_text());
  if (facts.more.calls > 1)
    out.add_evidence("up to the same point of the program, rank {} had made {} there, and rank {} {}",
                     rank.rank, counted(facts.more.calls, "collective"), facts.fewer.rank->rank,
                     facts.fewer.calls);
  if (parting && !(*parting)[0].callee.empty())
    out.add_evidence("rank {} came there through {}", rank.rank, callee_text((*parting)[0]));
  out.add_place(surplus.lead);
  if (facts.matched) out.add_place(other.lead);
  if (parting) out.add_place((*parting)[0]);
  out.advise(
      "All members must call the same collectives in the same order. Look for a condition at that line, or a "
      "count of iterations, that differs on {}. The results of the collectives since then may be wrong.",
      ranks_text(out.found.culprits));
}

}  // namespace ranktape::report
