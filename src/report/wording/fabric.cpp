// The words for libfabric's requests and errors.
#include "report/wording/fabric.h"

#include "tape/terms/events.h"

namespace ranktape::report {
namespace {

std::string fabric_request_text(const Writer& out, const job::Rank& rank,
                                const job::TransportRequest& request) {
  const job::Rank* peer = out.world.peer(request.peer);
  const bool receives = request.kind == job::TransportRequest::Kind::receive;
  const bool is_tagged = request.post == tape::Call::fi_tsend || request.post == tape::Call::fi_trecv;
  return fmt::format("rank {}'s {}{} of {} {} {}{}", rank.rank, call_name(request.post),
                     out.at(rank, request.life.site), size_text(request.bytes),
                     receives || request.post == tape::Call::fi_read ? "from" : "to",
                     peer != nullptr                 ? fmt::format("rank {}", peer->rank)
                     : receives && request.peer == 0 ? "any peer"
                                                     : "a process that was not recorded",
                     is_tagged ? fmt::format(", with tag {:#x},", request.address) : "");
}

}  // namespace

void add_fabric_requests(Writer& out, const diagnose::Wait& wait) {
  constexpr size_t kMostRequests = 3;
  const job::Rank& rank = *wait.rank;
  std::vector<const job::TransportRequest*> requests;
  for (const job::TransportRequest& request : rank.transport_requests)
    if (request.life.layer == tape::Layer::ofi && request.life.tid == wait.thread->tid)
      requests.push_back(&request);
  std::ranges::sort(requests, {}, [](const job::TransportRequest* one) {
    return std::tuple(one->refusals == 0, one->kind == job::TransportRequest::Kind::receive,
                      one->life.created);
  });
  for (const job::TransportRequest* request : first_few(requests, kMostRequests))
    out.add_evidence("{} {} since {}", fabric_request_text(out, rank, *request),
                     request->refusals != 0 ? fmt::format("has got FI_EAGAIN from libfabric {}",
                                                          counted(request->refusals, "time"))
                                            : "has had no completion from libfabric",
                     out.moment(request->life.created));
  if (requests.size() > kMostRequests)
    out.add_evidence("rank {} waits for {}", rank.rank,
                     counted(requests.size() - kMostRequests, "more request"));
  if (requests.empty() && tape::layer_of(wait.thread->call.call) == tape::Layer::ofi)
    out.add_evidence("no recorded post of rank {} to libfabric is outstanding there", rank.rank);
}

std::string fabric_failure_text(const job::Job& job, const job::Rank& rank,
                                const job::FabricFailure& failure) {
  const std::string_view text = job.text(rank, failure.text);
  const size_t space = text.find(' ');
  return fmt::format("{} gave {}{}", text.substr(0, space), tape::fabric_error_name(failure.error),
                     space != std::string_view::npos ? fmt::format(" ({})", text.substr(space + 1)) : "");
}

void advise_on_fabric_stall(Writer& out, const diagnose::FlushStalled& facts) {
  using Silence = diagnose::FlushStalled::Silence;
  if (facts.silence == Silence::unexplained)
    return out.advise(
        "Check that rank {} posts receives and empties its completion queues, so that it has room for more. "
        "FI_LOG_LEVEL=info shows what the provider does.",
        facts.target);
  if (facts.silence == Silence::origin_idle)
    return out.advise(
        "Read the completion queue between the tries: that is what makes the provider progress.");
  out.advise(
      "This provider connects and serves remote accesses only while the target reads a completion queue or a "
      "counter. Let rank {} do so until its peers are done, or ask for FI_PROGRESS_AUTO.",
      facts.target);
}

void word_no_provider(Writer& out, const diagnose::Configuration& facts, std::string_view settings) {
  const job::Rank& rank = *facts.rank;
  out.say("On rank {}, libfabric found no provider that has what was asked for{}{}.", rank.rank,
          out.during(rank, *facts.failure), settings);
  out.add_evidence("{}", fabric_failure_text(out.job, rank, *facts.failure->as<job::FabricFailure>()));
  out.advise("{}`fi_info` lists the providers of {}, and FI_LOG_LEVEL=info says why each was passed over.",
             facts.selections.empty() ? "" : "Unset these settings, or name what every host has. ",
             rank.host->name);
}

}  // namespace ranktape::report
