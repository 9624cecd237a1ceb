// unmatched-message: at the end of the job, a message has not been received, or a receive has found no
// message.
#include "diagnose/rules/misuses.h"
#include "diagnose/symptom.h"

namespace ranktape::diagnose {
namespace {

// Both ends have to remember the communicator, or one has dropped its counts.
bool is_comparable(const AnalyzedWorld& world, const job::Rank& receiver, job::CommId comm, int32_t source) {
  const job::Rank* sender = world.find(source);
  return world.is_sure_everywhere(comm) && receiver.comm(comm) != nullptr &&
         !receiver.has_lost(tape::Loss::requests) &&
         (source == tape::kAnyPeer || (sender != nullptr && sender->comm(comm) != nullptr));
}

bool is_unreceived(const AnalyzedWorld& world, const Flow& flow) {
  const job::Rank* receiver = world.find(flow.receiver);
  const auto has_unknown_tags = [&](const Flow& one) {
    return one.envelope.tag == tape::kOtherTags && one.envelope.comm == flow.envelope.comm &&
           one.envelope.source == flow.envelope.source;
  };
  return flow.unclaimed() != 0 && flow.envelope.tag >= 0 && receiver != nullptr &&
         is_comparable(world, *receiver, flow.envelope.comm, flow.envelope.source) &&
         std::ranges::none_of(world.matching.inbox(flow.receiver), has_unknown_tags);
}

// In how many of its parts the message is not what the receive asks for.
int distance_between(const Flow& flow, const job::Rank& receiver, const job::Operation& receive) {
  return (flow.receiver != receiver.rank) + (flow.envelope.comm != receive.comm) +
         (receive.peer != tape::kAnyPeer && receive.peer != flow.envelope.source) +
         (receive.tag != tape::kAnyTag && receive.tag != flow.envelope.tag);
}

const job::TypedChannel* other_receive_of(const job::Rank& receiver, const Envelope& envelope) {
  const job::TypedChannel* best = nullptr;
  for (const job::TypedChannel& one : receiver.use.typed_channels)
    if (!one.is_send && one.comm == envelope.comm && one.peer == envelope.source &&
        (best == nullptr || one.tag == envelope.tag))
      best = &one;
  return best;
}

Mistake mistake_of_sender(const AnalyzedWorld& world, const LeftoverMessage& facts) {
  const Flow& flow = *facts.unreceived;
  return misuse_at(*world.find(flow.envelope.source),
                   flow.at_sender != nullptr ? flow.at_sender->last_send_site : 0, facts,
                   {flow.envelope.source, facts.receiver->rank}, flow.unclaimed(),
                   flow.wildcard_site != 0 ? Doubt::wildcard : Doubt::crossed);
}

}  // namespace

void LeftoverMessage::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  constexpr size_t kMostCompared = 64;
  if (!world.has_finalized()) return;
  std::vector<LeftoverMessage> messages;
  for (const job::Rank& rank : world.ranks)
    for (const Flow& flow : world.matching.inbox(rank.rank))
      if (is_unreceived(world, flow))
        messages.push_back({&flow, &rank, nullptr, other_receive_of(rank, flow.envelope)});
  for (const job::Rank& rank : world.ranks) {
    for (const job::Operation& receive : rank.operations) {
      if (receive.action != tape::Action::receive || receive.is_cancelled ||
          !is_comparable(world, rank, receive.comm, receive.peer) ||
          world.matching.of_receive(rank, receive).found)
        continue;
      const std::span few = std::span(messages).first(std::min(messages.size(), kMostCompared));
      const auto near = std::ranges::find_if(few, [&](const LeftoverMessage& one) {
        return distance_between(*one.unreceived, rank, receive) == 1;
      });
      if (near != few.end()) {
        *near = {near->unreceived, &rank, &receive};
        continue;
      }
      Ranks culprits{rank.rank};
      if (receive.peer >= 0) culprits.push_back(receive.peer);
      mistakes.push_back(misuse_at(rank, receive.site, LeftoverMessage{nullptr, &rank, &receive}, culprits, 1,
                                   receive.peer >= 0 ? Doubt::crossed : Doubt::wildcard));
    }
  }
  for (const LeftoverMessage& one : messages) mistakes.push_back(mistake_of_sender(world, one));
}

// Some libraries refuse to free a communicator that still holds messages.
std::optional<Explanation> LeftoverMessage::behind(const Symptom& symptom) {
  const job::Thread* thread = symptom.rank.thread(symptom.end.tid);
  if (thread == nullptr || !thread->is_inside || tape::role(thread->call.call) != tape::Role::free_comm ||
      !symptom.plain.is<LibraryError>())
    return std::nullopt;
  for (const Flow& flow : symptom.world.matching.inbox(symptom.rank.rank)) {
    if (flow.envelope.comm != thread->call.comm || !is_unreceived(symptom.world, flow)) continue;
    Explanation cause = mistake_of_sender(symptom.world, {&flow, &symptom.rank, nullptr,
                                                          other_receive_of(symptom.rank, flow.envelope)})
                            .explanation;
    cause.clues = Clue::kMistakeOnRecord;
    return cause;
  }
  return std::nullopt;
}

}  // namespace ranktape::diagnose
