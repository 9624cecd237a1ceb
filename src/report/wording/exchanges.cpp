// The words for type-mismatch, unsafe-send and message-race, and for the unmatched-message of a job that has
// ended.
#include "report/wording/exchanges.h"

namespace ranktape::report {
namespace {

using diagnose::Blocked;
using diagnose::Step;

std::string party_text(const Writer& out, const diagnose::Party& party) {
  return out.call(party.call, *party.rank, party.site);
}

std::string types_text(const diagnose::TypeMismatch::Side& side) {
  return signature_text(side.rank->use.signature(side.datatype));
}

// From which size on a standard send waits for its receive. Nothing where the library works that out itself.
std::optional<std::string> eager_limit_text(const Writer& out, const job::Rank& sender,
                                            const job::Rank& receiver) {
  const job::RankDetails& details = out.world.details(sender);
  const auto setting = [&](const std::string& name) {
    const std::string_view value = details.setting(name);
    return !value.empty() && std::isdigit(value[0]) != 0
               ? std::optional(fmt::format("the size that {}={} sets", name, value))
               : std::nullopt;
  };
  if (!details.endpoints.empty()) return sender.ucx.major != 0 ? setting("UCX_RNDV_THRESH") : std::nullopt;
  if (sender.library != tape::Library::open_mpi) return std::nullopt;
  const auto limit_of = [&](std::string_view transport, std::string_view usual) {
    return setting(fmt::format("OMPI_MCA_btl_{}_eager_limit", transport))
        .value_or(fmt::format("about {}, by the default of Open MPI's btl_{}_eager_limit", usual, transport));
  };
  if (&sender == &receiver) return limit_of("self", "1 KiB");
  for (const job::Segment& segment : details.segments)
    for (const std::string_view transport : {"vader", "sm"})
      if (sender.shares_host_with(receiver) &&
          file_name(segment.name).starts_with(fmt::format("{}_segment", transport)))
        return limit_of(transport, "4 KiB");
  const auto host = out.job.hosts.find(sender.host->name);
  return host != out.job.hosts.end() && host->second.adapters.empty()
             ? std::optional(limit_of("tcp", "64 KiB"))
             : std::nullopt;
}

std::string blocked_text(const Writer& out, const Blocked& one) {
  const job::Rank& rank = *out.world.find(one.rank);
  const std::string call = out.call(one.step->call, rank, one.step->site);
  if (one.step->kind == Step::Kind::collective)
    return fmt::format("rank {} would wait in {} for rank {} to join", one.rank, call, one.awaited);
  if (one.send == nullptr)
    return fmt::format("rank {} would wait for a message from rank {}, for {}", one.rank, one.awaited, call);
  return fmt::format(
      "rank {} would wait in {} for rank {} to receive {} with tag {}{}", one.rank, call, one.awaited,
      size_text(one.send->bytes), one.send->tag,
      one.step->kind == Step::Kind::wait ? ", from " + out.call(one.send->call, rank, one.send->site) : "");
}

// Whether it waits only because --strict has made the call synchronous.
bool is_made_to_wait(const diagnose::Need& need) {
  const job::Operation* operation = need.operation;
  if (operation == nullptr || need.mismatch != nullptr || need.is_unexplained()) return false;
  return operation->action == tape::Action::send ? tape::role(operation->call) == tape::Role::send
                                                 : tape::may_synchronize(operation->call) &&
                                                       tape::role(operation->call) != tape::Role::all_to_all;
}

}  // namespace

void word(Writer& out, const diagnose::TypeMismatch& facts) {
  const auto& [sending, receiving, comm, tag, clash] = facts;
  out.add_site(*receiving.rank, receiving.site);
  out.add_site(*sending.rank, sending.site);
  if (tag == tape::kNoTag) {
    out.say("In {}, rank {} gives {} of {} for what is sent, but {} of {} for what is received.",
            party_text(out, sending), sending.rank->rank, counted(sending.bytes, "byte"), types_text(sending),
            counted(receiving.bytes, "byte"), types_text(receiving));
  } else {
    out.say("Rank {} sends {} in {}, and rank {} receives that as {} in {}.", sending.rank->rank,
            types_text(sending), party_text(out, sending), receiving.rank->rank, types_text(receiving),
            party_text(out, receiving));
    out.add_evidence("the message has tag {}, on {}", tag, comm_text(out.job, *sending.rank, comm));
  }
  if (clash && clash->sent.count == 0)
    out.add_evidence("the signatures agree in their first {}", counted(clash->element, "element"));
  if (clash && clash->sent.count != 0 && clash->element != 0)
    out.add_evidence("element {} is sent as MPI_{} and received as MPI_{}", clash->element + 1,
                     clash->sent.type().name, clash->received.type().name);
  out.advise(
      "MPI does not convert between types. Give both sides the same basic types in the same order, or use "
      "MPI_BYTE if the bits are meant to be copied.");
}

void word(Writer& out, const diagnose::LeftoverMessage& facts) {
  const auto& [flow, receiver, pending, other_receive] = facts;
  if (flow != nullptr) {
    const job::Rank& sender = *out.world.find(flow->envelope.source);
    const job::Site site = flow->at_sender != nullptr ? flow->at_sender->last_send_site : 0;
    out.add_site(sender, site);
    out.say("Rank {} sent {} with tag {}{} that rank {} never received.", sender.rank,
            counted(flow->unclaimed(), "message"), flow->envelope.tag, out.at(sender, site), flow->receiver);
    out.add_evidence("with that tag, on {}, {} sent and {} received",
                     comm_text(out.job, sender, flow->envelope.comm),
                     fmt::format("{} {}", flow->sent, flow->sent == 1 ? "was" : "were"), flow->received);
    out.advise(
        "Compare the two sides' loop bounds, tags and peers. A larger message would have made the sender "
        "hang.");
  }
  if (other_receive != nullptr) {
    out.add_site(*receiver, other_receive->site);
    out.add_evidence("rank {} has received others from it, with tag {}, in {}", receiver->rank,
                     other_receive->tag, out.call(other_receive->call, *receiver, other_receive->site));
  }
  if (pending == nullptr) return;
  out.add_site(*receiver, pending->site);
  out.say("{}Rank {} finalized with {} still pending, and no message matches it: {}.",
          flow != nullptr ? " " : "", receiver->rank, out.call(pending->call, *receiver, pending->site),
          envelope_text(out.job, *receiver, *pending));
  out.advise(
      "{}",
      flow != nullptr
          ? "The two differ in one part of their envelopes. Make them agree, and wait for the receive."
          : "Send the message and wait for it, or else call MPI_Cancel and MPI_Wait before MPI_Finalize.");
}

void word(Writer& out, const diagnose::UnsafeSend& facts) {
  const Blocked& first = facts.cycle[0];
  const job::Rank& rank = *out.world.find(first.rank);
  diagnose::Ranks ranks;
  for (const Blocked& one : facts.cycle) ranks.push_back(one.rank);
  for (const Blocked& one : first_few(facts.cycle)) {
    out.add_site(*out.world.find(one.rank), (one.send != nullptr ? one.send : one.step)->site);
    out.add_evidence("{}", blocked_text(out, one));
  }
  if (facts.cycle.size() > kMostLines)
    out.add_evidence("and so on, through {} more", counted(facts.cycle.size() - kMostLines, "rank"));
  out.say("{} would deadlock if ", capitalized(ranks_text(diagnose::sorted(ranks))));
  if (first.send == nullptr) {
    out.say("{} on rank {} waited for all members, as MPI allows.",
            out.call(first.step->call, rank, first.step->site), first.rank);
    return out.advise(
        "Order the calls so that they also work if every collective is a barrier. `ranktape run --strict` "
        "makes it one.");
  }
  out.say("MPI did not buffer the message that rank {} sends in {}.", first.rank,
          out.call(first.send->call, rank, first.send->site));
  if (const std::optional<std::string> limit = eager_limit_text(out, rank, *out.world.find(first.awaited)))
    out.add_evidence("on this stack it hangs once the messages reach {}", *limit);
  out.advise(
      "Post the receive first with MPI_Irecv, or use MPI_Sendrecv. `ranktape run --strict` makes it hang at "
      "any size.");
}

void word(Writer& out, const diagnose::MessageRace& facts) {
  const auto& [rank, receive, taken, rival] = facts;
  out.add_site(*rank, receive->site);
  out.add_site(*rival.rank, rival.site);
  const job::Rank* sender = taken != nullptr ? out.world.find(receive->peer) : nullptr;
  if (sender != nullptr) out.add_site(*sender, taken->site);
  out.say(
      "{} on rank {} receives from MPI_ANY_SOURCE. It took a message of rank {}{}, but could as well have "
      "taken one of rank {}{}.",
      out.call(receive->call, *rank, receive->site), rank->rank, receive->peer,
      sender != nullptr ? out.at(*sender, taken->site) : "", rival.rank->rank,
      out.at(*rival.rank, rival.site));
  out.advise(
      "If the order matters, name the source or give each step its own tag. If not, silence this with "
      "--ignore message-race.");
}

void add_strictness(Writer& out) {
  if (!out.world.is_strict() || out.found.outcome != job::Outcome::hang) return;
  const job::Operation* shown = nullptr;
  for (const int32_t number : first_few(out.found.culprits))
    for (const diagnose::Wait& wait : out.world.waits_of(number))
      for (const diagnose::Need& need : wait.needs)
        if (is_made_to_wait(need) && (shown == nullptr || !shown->is_send())) shown = need.operation;
  if (shown != nullptr)
    out.say(" Under --strict, {} is {}, as MPI allows.", call_name(shown->call),
            shown->is_send() ? "not buffered and waits for its receive"
                             : "synchronous and waits for all members");
}

}  // namespace ranktape::report
