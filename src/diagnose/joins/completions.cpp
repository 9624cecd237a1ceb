#include "diagnose/joins/completions.h"

namespace ranktape::diagnose {
namespace {

using Reason = FailedRequest::Reason;
using tape::Status;

const job::Region* region_with_key(const FailedRequest& failed, uint64_t key) {
  const job::Region* found = nullptr;
  for (const job::Region& region : failed.connection.peer->regions)
    if (region.life.layer == failed.completion->layer && region.key == key &&
        (found == nullptr ||
         (region.life.created > found->life.created && region.life.created < failed.completion->time)))
      found = &region;
  return found;
}

Reason misuse_of(const FailedRequest& failed, const job::Post& post, const job::Region& region) {
  const Connection& connection = failed.connection;
  const uint64_t offset = post.address - region.address;
  const uint8_t right = right_for(post.opcode, failed.completion->layer);
  if (offset > region.bytes || post.bytes > region.bytes - offset) return Reason::out_of_bounds;
  if ((region.rights & right) == 0) return Reason::region_lacks_right;
  if (connection.theirs == nullptr || failed.completion->layer != tape::Layer::verbs)
    return Reason::unexplained;
  if ((connection.their_queue().rights & right) == 0) return Reason::queue_lacks_right;
  return connection.their_queue().protection_domain != region.protection_domain ? Reason::other_domain
                                                                                : Reason::unexplained;
}

Reason refusal_of(const FailedRequest& failed, const job::Post& post, const job::Region* region) {
  const job::Rank& owner = *failed.connection.peer;
  // Each provider of libfabric has another error for a key that it does not know.
  const bool may_be_key = failed.completion->status == Status::remote_access ||
                          (failed.completion->layer == tape::Layer::ofi && !owner.regions.empty());
  if (region == nullptr)
    return may_be_key && owner.has_all_regions ? Reason::unknown_key : Reason::unexplained;
  const job::Time ended = region->life.ended != 0 ? region->life.ended : UINT64_MAX;
  const Reason misuse = ended > post.time ? misuse_of(failed, post, *region) : Reason::unexplained;
  const uint64_t doubt = owner.shares_host_with(*failed.connection.rank) ? 0 : job::kClockDoubt;
  return misuse == Reason::unexplained && ended < failed.completion->time + doubt ? Reason::withdrawn_region
                                                                                  : misuse;
}

Reason silence_of(const FailedRequest& failed) {
  const Connection& connection = failed.connection;
  const job::Time time = failed.completion->time;
  const job::Endpoint* theirs = connection.theirs;
  if (theirs != nullptr && theirs->life.ended != 0 && theirs->life.ended < time)
    return Reason::peer_destroyed;
  if (const job::End& end = connection.peer->end; end.kind != job::EndKind::none && end.time < time)
    return Reason::peer_ended;
  const tape::QueueState state = connection.their_queue().state;
  const bool is_ready = state == tape::QueueState::receiving || state == tape::QueueState::sending;
  return theirs == nullptr || is_ready || failed.completion->layer == tape::Layer::ofi
             ? Reason::unexplained
             : Reason::peer_not_ready;
}

// Soft-RoCE gives a datagram that does not fit the status of a failed operation.
bool is_too_short(const FailedRequest& failed) {
  const Status status = failed.completion->status;
  return failed.post->opcode == tape::Opcode::receive &&
         (status == Status::local_length ||
          (status == Status::local_operation && is_of_datagrams(failed.connection)));
}

FailedRequest examined(FailedRequest failed) {
  const Status status = failed.completion->status;
  if (status == Status::receiver_not_ready) failed.reason = Reason::no_receive;
  if (is_too_short(failed)) failed.reason = Reason::short_receive;
  if (failed.connection.peer == nullptr) return failed;
  if (status == Status::retries_exceeded) failed.reason = silence_of(failed);
  if (status != Status::invalid_request && status != Status::remote_access &&
      status != Status::remote_operation)
    return failed;
  for (const job::Post& post : failed.completion->posts) {
    if (right_for(post.opcode, failed.completion->layer) == 0 || post.bytes == 0) continue;
    const job::Region* region = region_with_key(failed, post.key);
    if (const Reason reason = refusal_of(failed, post, region); reason != Reason::unexplained)
      return {reason, failed.connection, failed.completion, &post, region};
  }
  if (failed.completion->layer == tape::Layer::ofi) failed.reason = silence_of(failed);
  return failed;
}

}  // namespace

bool is_of_datagrams(const Connection& connection) {
  return connection.ours != nullptr && connection.ours->transports.starts_with("ud/");
}

uint8_t right_for(tape::Opcode opcode, tape::Layer layer) {
  switch (opcode) {
    case tape::Opcode::write: return tape::kRemoteWrite;
    case tape::Opcode::read: return tape::kRemoteRead;
    case tape::Opcode::atomic: return layer == tape::Layer::ofi ? tape::kRemoteWrite : tape::kRemoteAtomic;
    default: return 0;
  }
}

std::optional<FailedRequest> first_failed_request(const JoinedWorld& world) {
  const job::Rank* first = nullptr;
  const job::BadCompletion* earliest = nullptr;
  for (const job::Rank& rank : world.ranks)
    for (const job::BadCompletion& completion : rank.bad_completions)
      if (earliest == nullptr || completion.time < earliest->time)
        std::tie(first, earliest) = std::pair(&rank, &completion);
  if (first == nullptr) return std::nullopt;
  const job::Endpoint* endpoint = world.details(*first).endpoint_at(earliest->endpoint, earliest->time);
  return examined({Reason::unexplained, connection_of(world, *first, endpoint, earliest->peer), earliest,
                   earliest->posts.data()});
}

}  // namespace ranktape::diagnose
