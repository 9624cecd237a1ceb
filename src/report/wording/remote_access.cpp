// The words for bad remote accesses, which the recorder noticed, and for failed requests, which a transport
// reported. Both lie behind several kinds of finding.
#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using diagnose::FailedRequest;

constexpr std::string_view kCheckRange =
    "Check the address and the length against what the target registered and sent.";

std::string private_memory_text(const Writer& out, const diagnose::AsymmetricArgument& bad) {
  const job::AsymmetricAddress& argument = *bad.argument;
  const std::vector<tape::Binary>& binaries = out.job.details(*bad.rank).binaries;
  if (argument.is_on_stack) return "is on the stack";
  if (!binaries.empty() && argument.address >= binaries[0].high && argument.address < argument.heap_end)
    return "is on the private heap, as from malloc";
  const std::string text = whereabouts_text(out.job, out.world.peers, *bad.rank, argument.address);
  return text.empty() ? "is private memory" : text;
}

void word_past_window(Writer& out, const diagnose::BadAccess& bad) {
  const job::Window& window = bad.window->window;
  out.say(" at byte {} of rank {}'s window, which has only {}.",
          static_cast<int64_t>(bad.address - window.base), bad.target->rank, counted(window.bytes, "byte"));
  out.add_evidence("the displacement is {}, and rank {} gave {} a unit of {}",
                   static_cast<int64_t>(bad.access->address), bad.target->rank,
                   comm_text(out.job, *bad.target, bad.window->id),
                   counted(static_cast<uint64_t>(window.unit), "byte"));
  out.advise(
      "A displacement counts in the target's unit, and a window's size in bytes. Check both, and the count.");
  out.add_site(*bad.origin, bad.access->site);
  out.add_site(*bad.target, bad.window->site);
}

void word_withdrawn(Writer& out, const diagnose::BadAccess& bad) {
  const job::Rank& target = *bad.target;
  const job::Region& region = *bad.regions[0];
  out.say(" in a region that rank {} had withdrawn{} {} before.", target.rank,
          out.at(target, region.life.end_site), duration_text(bad.access->time - region.life.ended));
  out.add_evidence("rank {} had {} registered from {}{} until {}", target.rank,
                   range_text(region.address, region.bytes), out.moment(region.life.created),
                   out.at(target, region.life.site), out.moment(region.life.ended));
  out.advise(
      "Let rank {} withdraw the region only when its peers have flushed their last access, and told it so.",
      target.rank);
  out.add_site(target, region.life.end_site);
  out.add_site(*bad.origin, bad.access->site);
}

void word_outside_regions(Writer& out, const diagnose::BadAccess& bad) {
  out.say(" at {:#x} of rank {}, ", bad.address, bad.target->rank);
  if (bad.landing == diagnose::BadAccess::Landing::past_region) {
    const job::Region& region = *bad.regions[0];
    out.say("{} past the end of its registered region.",
            size_text(bad.address + bad.access->bytes - region.address - region.bytes));
  } else {
    out.say("which lies in none of its registered regions.");
  }
  out.add_site(*bad.origin, bad.access->site);
  for (const job::Region* region : first_few(bad.regions)) {
    out.add_evidence("rank {} registered {} with {}{}", bad.target->rank,
                     range_text(region->address, region->bytes), call_name(region->life.call),
                     out.at(*bad.target, region->life.site));
    out.add_site(*bad.target, region->life.site);
  }
  out.advise("{}", kCheckRange);
}

// "Rank 0's write of 8193 bytes (app.c:12)"
std::string post_text(const Writer& out, const job::Rank& rank, const job::Post& post) {
  if (post.time == 0) return fmt::format("A request of rank {}", rank.rank);
  constexpr std::array kNouns = {"request", "send", "write", "read", "atomic", "request", "receive"};
  const auto index = static_cast<size_t>(post.opcode);
  return fmt::format("Rank {}'s {} of {}{}", rank.rank, kNouns[index < kNouns.size() ? index : 0],
                     size_text(post.bytes), out.at(rank, post.site));
}

// The post's key is that of `failed.region`.
void word_refusal(Writer& out, const FailedRequest& failed) {
  const job::Rank& owner = *failed.connection.peer;
  const job::Post& post = *failed.post;
  const job::Region& region = *failed.region;
  const std::string right = tape::rights_text(diagnose::right_for(post.opcode, failed.completion->layer));
  std::string withdrawal;
  if (failed.reason == FailedRequest::Reason::out_of_bounds) {
    const uint64_t offset = post.address - region.address;
    out.say("at {:#x} {} of rank {}'s region.", post.address,
            post.address < region.address
                ? fmt::format("begins {} before the start", size_text(-offset))
                : fmt::format("runs {} past the end", size_text(offset + post.bytes - region.bytes)),
            owner.rank);
    out.advise("{}", kCheckRange);
  } else if (failed.reason == FailedRequest::Reason::withdrawn_region) {
    const bool was_before = region.life.ended <= post.time;
    out.say("used rkey {:#x}, which rank {} {} deregistered{} {}.", post.key, owner.rank,
            was_before ? "had" : "then", out.at(owner, region.life.end_site),
            was_before ? duration_text(post.time - region.life.ended) + " before"
                       : "while the request was under way");
    out.advise(
        "Let rank {} deregister the region only when its peers have had their last completion, and told it "
        "so.",
        owner.rank);
    out.add_site(owner, region.life.end_site);
    withdrawal = ", and deregistered it at " + out.moment(region.life.ended);
  } else if (failed.reason == FailedRequest::Reason::region_lacks_right) {
    out.say("was refused, because rank {} registered the region{} without the access right {}.", owner.rank,
            out.at(owner, region.life.site), right);
    out.advise("Register the region with {}{}.",
               failed.completion->layer == tape::Layer::ofi ? "FI_" : "IBV_ACCESS_", right);
    out.add_site(owner, region.life.site);
  } else if (failed.reason == FailedRequest::Reason::queue_lacks_right) {
    out.say("was refused, because rank {}'s queue pair lacks the access right {}.", owner.rank, right);
    out.advise("Add IBV_ACCESS_{} to qp_access_flags, in the step to INIT.", right);
    out.add_site(owner, failed.connection.theirs->life.site);
  } else {
    out.say("was refused, because rank {}'s region is in another protection domain than its queue pair.",
            owner.rank);
    out.advise("Make both in one protection domain.");
    out.add_site(owner, region.life.site);
  }
  out.add_evidence("rank {} registered {} with rkey {:#x} and {} at {}{}{}", owner.rank,
                   range_text(region.address, region.bytes), region.key, tape::rights_text(region.rights),
                   out.moment(region.life.created), out.at(owner, region.life.site), withdrawal);
  out.add_site(*failed.connection.rank, post.site);
  out.add_site(owner, region.life.site);
}

void word_no_receive(Writer& out, const FailedRequest& failed) {
  const diagnose::Connection& connection = failed.connection;
  out.say("failed, because {} had no receive posted.",
          connection.peer != nullptr ? fmt::format("rank {}", connection.peer->rank) : "its peer");
  out.advise("Post receives before the sends can arrive, or raise rnr_retry and min_rnr_timer.");
  out.add_site(*connection.rank, failed.post->site);
  if (connection.theirs == nullptr || connection.ours == nullptr) return;
  out.add_site(*connection.peer, connection.theirs->life.site);
  if (connection.their_queue().shares_receives)
    return out.add_evidence("the peer takes its receives from a shared queue, which had run dry");
  out.add_evidence("in all, {} posted, against {}", counted(connection.our_queue().sends, "send"),
                   counted(connection.their_queue().receives, "receive"));
}

void word_short_receive(Writer& out, const FailedRequest& failed) {
  constexpr uint64_t kRoutingHeader = 40;
  out.say("{} too short for the message that it took.", out.found.is_proven ? "was" : "was probably");
  if (!diagnose::is_of_datagrams(failed.connection))
    return out.advise("Post receives that are as long as the longest message that the peer sends.");
  out.say(" On a UD queue pair the first {} bytes take the routing header, which leaves {}.", kRoutingHeader,
          counted(failed.post->bytes - std::min(failed.post->bytes, kRoutingHeader), "byte"));
  out.advise("Make each receive {} bytes longer than the longest message.", kRoutingHeader);
}

void word_no_answer(Writer& out, const FailedRequest& failed) {
  const job::Rank& peer = *failed.connection.peer;
  const job::Endpoint* theirs = failed.connection.theirs;
  const std::string_view noun = failed.completion->layer == tape::Layer::verbs ? "queue pair" : "endpoint";
  out.advise("Let rank {} keep its {} until its peers have had their last completion, and told it so.",
             peer.rank, noun);
  if (failed.reason == FailedRequest::Reason::peer_ended) {
    out.say("got no answer, because its peer is gone: rank {} ended at {}.", peer.rank,
            out.moment(peer.end.time));
  } else if (failed.reason == FailedRequest::Reason::peer_destroyed) {
    out.say("got no answer, because its peer is gone: rank {} destroyed its {}{} at {}.", peer.rank, noun,
            out.at(peer, theirs->life.end_site), out.moment(theirs->life.ended));
    out.add_site(peer, theirs->life.end_site);
  } else {
    out.say("got no answer, and rank {}'s {} is in state {}.", peer.rank, noun,
            name(failed.connection.their_queue().state));
    out.advise("Bring both queue pairs to RTR before either sends, and keep them there until both are done.");
    out.add_site(peer, theirs->life.site);
  }
}

std::string completion_text(const Writer& out, const FailedRequest& failed) {
  const job::BadCompletion& completion = *failed.completion;
  if (completion.layer != tape::Layer::ofi) return name(completion.status);
  const std::string_view words = out.job.text(*failed.connection.rank, completion.text);
  return tape::fabric_error_name(completion.error) + (words.empty() ? "" : fmt::format(" ({})", words));
}

std::string_view advice_for(const job::BadCompletion& completion) {
  if (completion.layer == tape::Layer::ofi)
    return "Look at what the peer did at that time. FI_LOG_LEVEL=info shows what the provider does.";
  switch (completion.status) {
    case tape::Status::retries_exceeded:
      return "The peer was there, so look at the path: the port's state, the GID index, the MTU and the "
             "packet sequence numbers. `ranktape check` tests the links.";
    case tape::Status::local_protection:
      return "The local buffer is not in the region of its lkey, or that region is gone or lacks "
             "IBV_ACCESS_LOCAL_WRITE.";
    case tape::Status::local_length:
    case tape::Status::invalid_request:
      return "Check that each receive is as long as the message that it takes, and that the peer allows this "
             "operation.";
    default: return "Look at the peer's asynchronous events and at the kernel's log, on both hosts.";
  }
}

void add_adapter_events(Writer& out, const job::Rank& rank) {
  for (const job::Incident& incident : rank.incidents)
    if (const auto* log = incident.as<job::LogLine>(); log != nullptr &&
                                                       tape::names_regions_by_key(incident.layer) &&
                                                       out.finding.evidence.size() < kMostLines)
      out.add_evidence("at {}, rank {}'s {} reported: {}", out.moment(incident.first), rank.rank,
                       incident.layer == tape::Layer::ofi ? "libfabric" : "adapter",
                       out.job.text(rank, log->text));
}

}  // namespace

std::string connection_text(const diagnose::Connection& connection) {
  if (connection.ours == nullptr)
    return fmt::format("an endpoint of rank {} that was not recorded", connection.rank->rank);
  const bool is_verbs = connection.ours->life.layer == tape::Layer::verbs;
  const auto end_text = [&](const job::Rank* rank, uint32_t number) {
    return fmt::format(
        "{}{}", is_verbs ? fmt::format("QP {:#x} of ", number) : "",
        rank != nullptr ? fmt::format("rank {}", rank->rank) : "a process that was not recorded");
  };
  return fmt::format("{}{} -> {} ({})", is_verbs ? "" : "the endpoint ",
                     end_text(connection.rank, connection.our_queue().number),
                     end_text(connection.peer, connection.our_queue().peer_number),
                     connection.ours->transports);
}

void word(Writer& out, const diagnose::AsymmetricArgument& bad) {
  const job::Rank& rank = *bad.rank;
  const job::AsymmetricAddress& argument = *bad.argument;
  out.say("Rank {} gave {}{} a {} ", rank.rank, call_name(bad.incident->call),
          out.at(rank, bad.incident->site), out.job.text(rank, argument.argument));
  if (bad.segment == nullptr) {
    out.say("that is not symmetric: {:#x} {}, and in no registered segment.", argument.address,
            private_memory_text(out, bad));
    out.advise(
        "Take this memory from shmem_malloc, or make it a global or static variable of the program itself, "
        "on every PE.");
  } else {
    out.say("of {} at {:#x}, which runs {} past the end of its symmetric segment.", size_text(argument.bytes),
            argument.address,
            size_text(argument.address + argument.bytes - bad.segment->address - bad.segment->bytes));
    out.advise("Check the count and the stride, which are in elements, against the size of the array.");
  }
  for (const job::Region& segment : rank.regions) {
    if (!diagnose::is_symmetric_segment(segment)) continue;
    const tape::Binary* binary = out.job.details(rank).loaded_binary_at(segment.address);
    out.add_evidence(
        "a symmetric segment: {}, {}", range_text(segment.address, segment.bytes),
        binary != nullptr ? fmt::format("the data of {}", file_name(binary->path)) : "the symmetric heap");
  }
  out.add_site(rank, bad.incident->site);
}

void word(Writer& out, const diagnose::BadAccess& bad) {
  const job::Access& access = *bad.access;
  out.say("Rank {} {} {} with {}{}", bad.origin->rank, access.writes ? "wrote" : "read",
          size_text(access.bytes), call_name(access.call), out.at(*bad.origin, access.site));
  switch (bad.landing) {
    case diagnose::BadAccess::Landing::past_window: word_past_window(out, bad); break;
    case diagnose::BadAccess::Landing::withdrawn_region: word_withdrawn(out, bad); break;
    default: word_outside_regions(out, bad);
  }
  out.add_evidence("the access was made at {}", out.moment(access.time));
}

void word(Writer& out, const FailedRequest& failed) {
  using Reason = FailedRequest::Reason;
  const job::Rank& rank = *failed.connection.rank;
  const job::Rank* peer = failed.connection.peer;
  const job::BadCompletion& completion = *failed.completion;
  out.say("{} ", post_text(out, rank, *failed.post));
  out.add_evidence(
      "at {}, rank {} got {}{}{}, on {}", out.moment(completion.time), rank.rank,
      completion_text(out, failed),
      completion.layer == tape::Layer::verbs
          ? fmt::format(" (wr_id {}, vendor_err {:#x})", completion.wr_id, completion.vendor_error)
          : "",
      out.at(rank, completion.site), connection_text(failed.connection));
  switch (failed.reason) {
    case Reason::unknown_key:
      out.say("used rkey {:#x}, which no recorded region of rank {} has had.", failed.post->key, peer->rank);
      out.advise("Check how the key is exchanged: it has to be the peer's rkey, in this host's byte order.");
      break;
    case Reason::no_receive: word_no_receive(out, failed); break;
    case Reason::short_receive: word_short_receive(out, failed); break;
    case Reason::peer_destroyed:
    case Reason::peer_ended:
    case Reason::peer_not_ready: word_no_answer(out, failed); break;
    case Reason::unexplained:
      out.say("completed with {}.", completion_text(out, failed));
      out.advise("{}", advice_for(completion));
      break;
    default: word_refusal(out, failed);
  }
  add_adapter_events(out, rank);
  if (peer != nullptr && peer != &rank) add_adapter_events(out, *peer);
  out.add_site(rank, failed.post->site);
  out.add_site(rank, completion.site);
}

void word(Writer& out, const diagnose::CompletionError& facts) { word(out, facts.request); }

}  // namespace ranktape::report
