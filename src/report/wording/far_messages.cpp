// The words for deadlock and stall, where the peer is in another world.
#include "report/wording/far_messages.h"

namespace ranktape::report {

void word(Writer& out, const diagnose::FarMessage& message) {
  const job::Rank& peer = *message.peer;
  const std::optional<job::Place> place = job::place_of_thread(out.job, peer, peer.main_tid());
  const std::string_view call = peer.current_call();
  out.say(" for rank {} of world {}, which {}.", peer.rank, peer.world,
          peer.phase == tape::Phase::finalized       ? "has finalized"
          : peer.end.is_dead && !peer.end.after_stop ? "has ended"
          : peer.quiet_ns() < job::kSettled
              ? "keeps making other calls"
              : fmt::format("is {}{}{}", call.empty() ? "outside MPI" : "in ", call, at_text(place)));
  if (message.is_matched)
    out.add_evidence("{}", *message.is_matched ? "that rank has posted the other half of this message"
                                               : "that rank has posted nothing that matches it");
  if (const job::Channel* stray = message.stray)
    out.add_evidence("near miss: it has sent a message with tag {}{}, which nothing has received", stray->tag,
                     out.at(peer, stray->last_send_site));
}

void word(Writer& out, const diagnose::FarDeadlock& facts) {
  const job::Rank& peer = *facts.message.peer;
  out.add_places(facts.waiter);
  out.add_place(job::place_of_operation(out.job, peer, *facts.theirs));
  out.add_evidence("{}", out.edge_text(facts.waiter));
  out.say("Ranks of two worlds wait for each other. Rank {} {}", facts.waiter.rank().rank,
          out.waited(*facts.waiter.wait));
  word(out, facts.message);
  out.add_evidence("it waits for this rank in turn ({})", envelope_text(out.job, peer, *facts.theirs));
  out.advise("Compare the order and the tags of the messages on both sides of this communicator.");
}

}  // namespace ranktape::report
