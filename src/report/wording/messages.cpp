// The words for unmatched-message and deadlock.
#include "report/wording/wakeups.h"
#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using diagnose::Dependency;
using diagnose::NearMiss;
using diagnose::UnmatchedMessage;
using diagnose::WaitEdge;

void add_near_miss(Writer& out, const NearMiss& miss) {
  constexpr std::array kParts = {"with another tag", "on another communicator", "from another source",
                                 "to another rank"};
  const diagnose::Flow& flow = *miss.flow;
  const job::Rank& sender = *out.world.find(flow.envelope.source);
  out.add_evidence(
      "near miss, {}: rank {} has sent{} {} to rank {} with tag {} on {}, which nothing receives",
      kParts[static_cast<size_t>(miss.differs_in)], sender.rank,
      out.at(sender, flow.at_sender->last_send_site), counted(flow.unclaimed(), "message"), flow.receiver,
      flow.envelope.tag, comm_text(out.job, sender, flow.envelope.comm));
  if (miss.is_between_the_same()) out.add_site(sender, flow.at_sender->last_send_site);
}

// What became of earlier messages with the same envelope.
void add_history(Writer& out, const WaitEdge& edge) {
  const job::Operation& receive = edge.operation();
  const job::Rank* source = out.world.find(receive.peer);
  const diagnose::Matching& matching = out.world.matching;
  // A source that has folded old tags into a total no longer knows what it has sent under each.
  const auto is_with_receiver = [&](const job::TagTotal& total) {
    return total.comm == receive.comm && total.peer == edge.rank().rank;
  };
  if (source == nullptr || receive.tag < 0 || std::ranges::any_of(source->tag_totals, is_with_receiver) ||
      matching.flow(edge.rank().rank, {receive.comm, receive.peer, tape::kOtherTags}).is_ambiguous)
    return;
  const diagnose::Flow& flow = matching.flow(edge.rank().rank, {receive.comm, receive.peer, receive.tag});
  if (flow.at_sender == nullptr)
    return out.add_evidence("rank {} has never sent such a message", source->rank);
  out.add_evidence("rank {} has sent {}, the last at {}{}, and earlier receives took {}", source->rank,
                   counted(flow.sent, "such message"),
                   out.moment(flow.at_sender->last_send_time, flow.at_sender->is_send_time_estimated),
                   out.at(*source, flow.at_sender->last_send_site), flow.sent == 1 ? "it" : "them all");
  if (flow.wildcard_site != 0) {
    out.add_evidence("near miss: a wildcard receive or probe{} took such a message",
                     out.at(edge.rank(), flow.wildcard_site));
    out.advise(
        "A wildcard receive may have taken the message that was meant for this one. Give it a source or a "
        "tag of its own.");
    out.add_site(edge.rank(), flow.wildcard_site);
  }
  out.add_site(*source, flow.at_sender->last_send_site);
}

void say_receive(Writer& out, const UnmatchedMessage::Receive& facts) {
  const job::Operation& operation = facts.edge.operation();
  out.say("Rank {} {} for a message{} from ", facts.edge.rank().rank, out.waited(*facts.edge.wait),
          operation.tag >= 0 ? fmt::format(" with tag {}", operation.tag) : "");
  if (operation.peer >= 0) {
    out.say("rank {}, which {}.", operation.peer, out.doing(operation.peer));
  } else {
    out.say("any rank, and none has sent one.");
    const bool has_rivals =
        facts.source && facts.near_misses.empty() && facts.counts.begin()->second.size() > 1;
    if (has_rivals) {
      out.say(" Any of {} could be the one that has not. Of those, rank {} {}.",
              ranks_text(facts.counts.begin()->second), *facts.source, out.doing(*facts.source));
    } else if (facts.source) {
      out.say(" Rank {} is the likeliest source, and {}.", *facts.source, out.doing(*facts.source));
    }
  }
  if (facts.near_misses.empty() || facts.near_misses[0].flow->envelope.source != facts.source) return;
  const NearMiss& miss = facts.near_misses[0];
  if (miss.differs_in == NearMiss::Part::tag)
    out.say(" It has sent one with tag {}.", miss.flow->envelope.tag);
  if (miss.differs_in == NearMiss::Part::comm) out.say(" It has sent one on another communicator.");
}

void word_unmatched(Writer& out, const UnmatchedMessage::Receive& facts) {
  constexpr std::array kParts = {"tag", "communicator", "source", "destination"};
  const job::Rank& receiver = facts.edge.rank();
  say_receive(out, facts);
  out.add_evidence("{}", out.edge_text(facts.edge));
  out.add_places(facts.edge);
  for (const NearMiss& miss : first_few(facts.near_misses, kMostLines / 2)) add_near_miss(out, miss);
  std::vector<std::string> counts;
  for (const auto& [count, sources] : facts.counts)
    if (counts.size() < kMostLines) counts.push_back(fmt::format("{} from {}", count, ranks_text(sources)));
  if (!counts.empty()) out.add_evidence("such messages so far: {}", fmt::join(counts, "; "));
  out.advise("Rank {} expects more messages than the others send. Compare the two counts.", receiver.rank);
  if (facts.source) {
    out.add_place_of_rank(*facts.source);
    out.advise("Find why rank {} did not send this, or why rank {} expects it.", *facts.source,
               receiver.rank);
  }
  add_history(out, facts.edge);
  if (!facts.near_misses.empty())
    out.advise("Compare the {} in this receive and in that send: one of them is probably wrong.",
               kParts[static_cast<size_t>(facts.near_misses[0].differs_in)]);
  out.add_thread_waits(receiver);
  if (const job::Rank* sender = out.world.find(facts.source.value_or(receiver.rank));
      sender != nullptr && sender != &receiver)
    out.add_thread_waits(*sender);
}

void word_unmatched(Writer& out, const UnmatchedMessage::PostedSend& facts) {
  const job::Rank& rank = facts.edge.rank();
  const job::Rank& peer = *facts.connection.peer;
  const job::QueuePair& queue = facts.connection.our_queue();
  out.say("Rank {} {} for a send{} that finds no receive: rank {} has not posted one{}.", rank.rank,
          out.waited(*facts.edge.wait), out.at(rank, queue.oldest_post_site), peer.rank,
          &peer != &rank ? ", and " + out.doing(peer.rank) : "");
  out.add_evidence("{}: {} posted, against {}", connection_text(facts.connection),
                   counted(queue.sends, "send"), counted(facts.connection.their_queue().receives, "receive"));
  out.add_evidence("the oldest request without a completion was posted at {}",
                   out.moment(queue.oldest_post_time));
  if (queue.retries_forever)
    out.add_evidence("rnr_retry is 7, so the send is tried for ever, and gives no error");
  out.add_site(rank, queue.oldest_post_site);
  out.add_place_of_rank(peer.rank);
  out.add_places(facts.edge);
  out.advise(
      "Let rank {} post a receive before each send can arrive. With rnr_retry below 7, this would be an "
      "error and no hang.",
      peer.rank);
}

void advise_on_cycle(Writer& out, std::span<const WaitEdge> cycle) {
  const auto all_need = [&](Dependency dependency) {
    return std::ranges::all_of(cycle, [&](const WaitEdge& edge) { return edge.is(dependency); });
  };
  if (cycle[0].operation().is_epoch())
    return out.advise(
        "Compare the groups that these ranks give to MPI_Win_post and MPI_Win_start, and the number of their "
        "epochs.");
  if (cycle[0].is(Dependency::partitions))
    return out.advise("Call MPI_Pready for every partition, after each MPI_Start and before the wait.");
  if (all_need(Dependency::receiver))
    return out.advise(
        "A send may block until its receive is posted, and large ones do. Post the receives first with "
        "MPI_Irecv, or use MPI_Sendrecv.");
  if (all_need(Dependency::message))
    return out.advise(
        "Each of these ranks receives before it sends. Let one send first, or use MPI_Sendrecv or "
        "MPI_Irecv.");
  if (cycle[0].is(Dependency::receiver))
    return out.advise(
        "Check that rank {} posts a receive for this message, with its tag and communicator, before it "
        "waits.",
        cycle[0].operation().peer);
  out.advise("Put these calls in an order that all ranks share, or make one of them nonblocking.");
}

void add_surplus(Writer& out, const diagnose::Flow& flow) {
  const job::Rank& sender = *out.world.find(flow.envelope.source);
  out.add_evidence(
      "rank {} has sent{} {} with tag {} to rank {}, more than any other rank, and wildcard receives{} took "
      "them",
      sender.rank, out.at(sender, flow.at_sender->last_send_site), counted(flow.sent, "message"),
      flow.envelope.tag, flow.receiver, out.at(*out.world.find(flow.receiver), flow.wildcard_site));
  out.add_site(sender, flow.at_sender->last_send_site);
  out.advise("Check whether rank {} sends one message too many, or rank {} posts one receive too few.",
             sender.rank, flow.receiver);
}

void word_thread_cycle(Writer& out, const diagnose::Deadlock& facts) {
  std::vector<int32_t> tids;
  tids.reserve(facts.threads.size());
  for (const job::Thread* thread : facts.threads) tids.push_back(thread->tid);
  out.say("The threads of rank {} wait for each other, outside MPI: {} -> {}.", facts.rank->rank,
          fmt::join(tids, " -> "), tids[0]);
  out.add_thread_waits(*facts.rank);
  out.add_place_of_rank(facts.rank->rank);
  out.advise("Take these mutexes in one order in all threads, and hold none while joining a thread.");
}

}  // namespace

void word(Writer& out, const UnmatchedMessage& facts) {
  const auto* receive = std::get_if<UnmatchedMessage::Receive>(&facts.how);
  if (receive != nullptr && receive->edge.is(Dependency::ucp_message))
    return word_ucp_message(out, receive->edge);
  std::visit([&](const auto& how) { word_unmatched(out, how); }, facts.how);
}

void word(Writer& out, const diagnose::Deadlock& facts) {
  const std::vector<WaitEdge>& cycle = facts.cycle;
  if (cycle.empty()) return word_thread_cycle(out, facts);
  std::vector<std::string> chain;
  for (const WaitEdge& edge : first_few(cycle)) {
    chain.push_back(std::to_string(edge.rank().rank));
    out.add_places(edge);
    out.add_evidence("{}", out.edge_text(edge));
    out.add_thread_waits(edge.rank());
  }
  if (cycle.size() > kMostLines) {
    chain.emplace_back("...");
    out.add_evidence("and so on, through {} more", counted(cycle.size() - kMostLines, "rank"));
  }
  advise_on_cycle(out, cycle);
  if (facts.surplus != nullptr) add_surplus(out, *facts.surplus);
  const WaitEdge& first = cycle[0];
  if (first.is(Dependency::partitions))
    return out.say("Rank {} {} for its send to rank {}, with {}.", first.rank().rank, out.waited(*first.wait),
                   first.operation().peer, unready_text(first.operation().partitions));
  if (cycle.size() == 1) return out.say("Rank {} {} for itself.", first.rank().rank, out.waited(*first.wait));
  // The ranks of other cycles at the same line are listed apart, as is one that only sent too much.
  diagnose::Ranks apart = out.found.alike;
  if (facts.surplus != nullptr) apart.push_back(facts.surplus->envelope.source);
  diagnose::Ranks members;
  std::ranges::set_difference(out.found.culprits, diagnose::sorted(std::move(apart)),
                              std::back_inserter(members));
  for (const WaitEdge& edge : cycle) members.push_back(edge.rank().rank);
  out.say("{} wait for each other: {} -> {}. Rank {} {} for rank {}, which {}.",
          capitalized(ranks_text(members)), fmt::join(chain, " -> "), chain[0], chain[0],
          out.waited(*first.wait), chain[1], out.doing(cycle[1].rank().rank));
}

}  // namespace ranktape::report
