// completion-error: a work request failed, for another reason than its key or its range.
#include <cerrno>

#include "diagnose/rules/remote_access.h"

namespace ranktape::diagnose {

std::optional<TransportFailure> CompletionError::of_transport(const AnalyzedWorld& world) {
  using Reason = FailedRequest::Reason;
  using tape::Status;
  const std::optional<FailedRequest> failed = first_failed_request(world);
  if (!failed) return std::nullopt;
  const Connection& connection = failed->connection;
  const auto blaming_peer = [&, &request = *failed](bool is_recorded) {
    return failure_of(CompletionError{request}, world, request,
                      connection.peer != nullptr ? *connection.peer : *connection.rank, is_recorded);
  };
  switch (failed->reason) {
    case Reason::unknown_key:
    case Reason::out_of_bounds:
    case Reason::withdrawn_region: return std::nullopt;
    case Reason::no_receive: return blaming_peer(connection.peer != nullptr);
    // A state is only the last one, and a teardown may have changed it since, unless it was never connected.
    case Reason::peer_not_ready: return blaming_peer(connection.their_queue().id == 0);
    case Reason::short_receive:
      return failure_of(CompletionError{*failed}, world, *failed, *connection.rank,
                        failed->completion->status == Status::local_length);
    case Reason::unexplained: break;
    default: return blaming_peer(true);
  }
  const Status status = failed->completion->status;
  const bool is_receive = failed->post->time == 0;
  const bool is_local = status == Status::local_protection || (status == Status::local_length && is_receive);
  TransportFailure failure = failure_of(CompletionError{*failed}, world, *failed, *connection.rank, is_local);
  if (!is_local) {
    failure.explanation.doubt = Doubt::unexplained;
    failure.explanation.blame = job::Blame::unknown;
    // A program that closes a connection expects libfabric to cancel what was under way.
    failure.is_programs = failure.is_programs && failed->completion->error != ECANCELED;
  }
  return failure;
}

}  // namespace ranktape::diagnose
