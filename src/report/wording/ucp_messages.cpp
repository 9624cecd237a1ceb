// The words for unmatched-message, where the program calls UCP itself.
#include "report/wording/wakeups.h"

namespace ranktape::report {
namespace {

std::string wanted_text(const job::UcpRequest* request) {
  if (request == nullptr || request->kind == tape::MessageKind::active) return "an active message";
  if (request->kind == tape::MessageKind::stream) return "data on a stream";
  if (request->mask == 0) return "a message with any tag";
  return fmt::format("a message with tag {:#x}{}", request->tag,
                     request->mask != UINT64_MAX ? fmt::format(" under mask {:#x}", request->mask) : "");
}

void word_dropped(Writer& out, const job::Rank& rank, const diagnose::AwaitedMessage& awaited) {
  const diagnose::SentMessage& stray = awaited.stray;
  out.say(" Rank {} has sent one with id {}{}, ", stray.sender->rank, stray.send->tag,
          out.at(*stray.sender, stray.send->site));
  if (awaited.mismatch == diagnose::AwaitedMessage::Mismatch::late_handler) {
    out.say(
        "but the worker was progressed before its handler was set{}. UCP drops a message that finds no "
        "handler.",
        out.at(rank, awaited.request->posted.site));
    out.add_site(rank, awaited.request->posted.site);
    return out.advise("Set the handler before the worker is first progressed, or before the peer can send.");
  }
  out.say("for which the worker has no handler, so UCP drops it.");
  out.add_site(*stray.sender, stray.send->site);
  size_t lines = 0;
  for (const job::UcpRequest& one : out.job.details(rank).event_state.requests) {
    if (one.worker != awaited.worker->handle || one.purpose != job::UcpRequest::Purpose::handler ||
        lines++ >= kMostLines)
      continue;
    out.add_evidence("rank {} has a handler for id {}{}", rank.rank, one.tag, out.at(rank, one.posted.site));
    if (lines == 1) out.add_site(rank, one.posted.site);
  }
  out.advise("Set a handler for id {} with ucp_worker_set_am_recv_handler, or send with an id that has one.",
             stray.send->tag);
}

void word_wrong_tag(Writer& out, const diagnose::AwaitedMessage& awaited) {
  const uint64_t tag = awaited.worker->unexpected_tag.value_or(0);
  out.say(" A message with tag {:#x}{} has arrived, and nothing receives it.", tag,
          awaited.stray ? fmt::format(" from rank {}{}", awaited.stray.sender->rank,
                                      out.at(*awaited.stray.sender, awaited.stray.send->site))
                        : "");
  out.add_evidence("the tags differ in the bits {:#x}, which the mask {:#x} includes",
                   (tag ^ awaited.request->tag) & awaited.request->mask, awaited.request->mask);
  if (awaited.stray) out.add_site(*awaited.stray.sender, awaited.stray.send->site);
  out.advise("Compare the tag of the send with the tag and the mask of the receive.");
}

}  // namespace

void add_awaited_message(Writer& out, const diagnose::WaitEdge& edge) {
  const diagnose::AwaitedMessage& awaited = *edge.need->awaited_message;
  out.add_evidence("its UCX worker awaits {}{}", wanted_text(awaited.request),
                   awaited.request != nullptr ? out.at(edge.rank(), awaited.request->posted.site) : "");
  if (awaited.stray) out.add_evidence("near miss: {}, which nothing receives", sent_text(out, awaited.stray));
}

void word_ucp_message(Writer& out, const diagnose::WaitEdge& edge) {
  using Mismatch = diagnose::AwaitedMessage::Mismatch;
  const diagnose::AwaitedMessage& awaited = *edge.need->awaited_message;
  const job::Rank& rank = edge.rank();
  const job::UcpRequest* request = awaited.request;
  const bool is_dropped =
      awaited.mismatch == Mismatch::no_handler || awaited.mismatch == Mismatch::late_handler;
  out.say("Rank {} {} for {} on its UCX worker", rank.rank, out.waited(*edge.wait),
          wanted_text(is_dropped ? nullptr : request));
  if (is_dropped) {
    out.say(".");
    word_dropped(out, rank, awaited);
  } else {
    const bool is_handler = request->purpose == job::UcpRequest::Purpose::handler;
    out.say(", and no send matches its {}{}.",
            is_handler                                            ? "handler"
            : request->purpose == job::UcpRequest::Purpose::probe ? "probe"
                                                                  : "receive",
            out.at(rank, request->posted.site));
    if (!is_handler) out.add_site(rank, request->posted.site);
    out.advise(
        "Check that a peer sends as many such messages as this rank waits for, and to this worker.{}",
        is_handler && awaited.earlier
            ? " If the awaited one has been handled, test for it between the last progress and the sleep."
            : "");
    if (awaited.mismatch == Mismatch::tag) word_wrong_tag(out, awaited);
  }
  out.add_places(edge);
  if (awaited.stray) out.add_evidence("{}", sent_text(out, awaited.stray));
  if (awaited.earlier) out.add_evidence("{}, which has been received", sent_text(out, awaited.earlier));
  for (const int32_t source : first_few(awaited.sources)) {
    out.add_evidence("rank {} {}", source, out.doing(source));
    if (!awaited.stray) out.add_place_of_rank(source);
  }
}

}  // namespace ranktape::report
