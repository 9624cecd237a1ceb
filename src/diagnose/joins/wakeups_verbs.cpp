// The wakeups that a thread can lose at a completion queue, and events that are never acknowledged.
//
// A queue cannot be looked into without emptying it. What lies in it follows from what both ends have posted.
#include "diagnose/joins/wakeups.h"

namespace ranktape::diagnose {
namespace {

struct QueueContents {
  const job::EventSource* queue = nullptr;
  uint32_t receives = 0;
  uint32_t sends = 0;
  job::Time oldest_post = UINT64_MAX;  // of all those. Zero if it is not known.
  Connection connection;
  bool expects_receives = false;  // for which no message has been sent yet
  bool has_unknown_peer = false;
};

// The counters wrap round.
uint32_t excess(uint32_t count, uint32_t other) {
  return static_cast<int32_t>(count - other) > 0 ? count - other : 0;
}

void add_receives(const Connection& connection, QueueContents& contents) {
  const job::QueuePair& ours = connection.our_queue();
  const uint32_t sent = connection.theirs != nullptr ? connection.their_queue().sends : ours.received;
  const uint32_t arrived = sent - (ours.shares_receives ? 0 : excess(sent, ours.receives));
  const uint32_t unpolled = excess(arrived, ours.received);
  if (unpolled != 0) {
    const job::QueuePair& theirs = connection.their_queue();
    const bool is_dated =
        theirs.unanswered >= unpolled && connection.peer->shares_host_with(*connection.rank);
    contents.oldest_post = std::min(contents.oldest_post, is_dated ? theirs.oldest_post_time : 0);
    contents.connection = connection;
  }
  contents.receives += unpolled;
  contents.expects_receives |= ours.shares_receives || excess(ours.receives, arrived) != 0;
}

QueueContents contents_of(const JoinedWorld& world, const job::Rank& rank, const job::EventSource& queue) {
  QueueContents contents{&queue};
  for (const job::Endpoint& endpoint : world.details(rank).endpoints) {
    if (!endpoint.queue_pair || endpoint.life.ended != 0) continue;
    const job::QueuePair& pair = *endpoint.queue_pair;
    if ((pair.send_queue != queue.handle && pair.receive_queue != queue.handle) ||
        pair.state == tape::QueueState::send_error || pair.state == tape::QueueState::error)
      continue;
    const Connection connection = connection_of(world, rank, &endpoint, endpoint.peer);
    contents.has_unknown_peer |= connection.theirs == nullptr;
    if (pair.send_queue == queue.handle && pair.unanswered != 0 && !connection.lacks_receive()) {
      contents.sends += pair.unanswered;
      contents.oldest_post = std::min(contents.oldest_post, pair.oldest_post_time);
      if (contents.receives == 0) contents.connection = connection;
    }
    if (pair.receive_queue == queue.handle) add_receives(connection, contents);
  }
  return contents;
}

class ChannelSleep {
  using Cause = MissedEvent::Cause;

 public:
  ChannelSleep(const JoinedWorld& world, const job::Rank& rank, const job::Thread& sleeper)
      : rank_(rank), sleeper_(sleeper) {
    for (const job::EventSource& source : world.details(rank).event_state.sources)
      if (source.kind == tape::SourceKind::completion_queue && (source.channel & sleeper.call.buffer) != 0)
        queues_.push_back(contents_of(world, rank, source));
  }

  std::optional<MissedEvent> missed_event() const {
    std::optional<MissedEvent> best;
    for (const QueueContents& contents : queues_) keep_surer(best, unannounced(contents));
    for (const QueueContents& contents : queues_) keep_surer(best, beyond_reach(contents));
    // A peer that is not recorded may yet send.
    if (best && !best->is_sure && std::ranges::any_of(queues_, &QueueContents::has_unknown_peer))
      return std::nullopt;
    return best;
  }

 private:
  static MissedEvent missed(Cause cause, const QueueContents& contents, bool is_sure) {
    return {cause, contents.queue, is_sure, contents.receives, contents.sends, contents.connection};
  }

  std::optional<Cause> why_silent(const QueueContents& contents) const {
    const job::EventSource& queue = *contents.queue;
    if (const std::optional<Cause> cause = why_unarmed(queue, sleeper_.tid)) return cause;
    if (queue.arming == tape::Arming::solicited_only) return Cause::solicited_only;
    // Otherwise the completion would have given an event, so it has not come yet.
    if (queue.is_emptied || contents.oldest_post > queue.armed.time) return std::nullopt;
    return queue.polled.time > queue.armed.time ? Cause::not_emptied : Cause::armed_late;
  }

  // Completions lie in the queue, and no event tells of them.
  std::optional<MissedEvent> unannounced(const QueueContents& contents) const {
    const bool is_still_polled = contents.queue->polled.time + sleeper_.quiet_ns / 2 > rank_.seen;
    const std::optional<Cause> cause = why_silent(contents);
    if (!cause || is_still_polled || (contents.receives == 0 && contents.sends == 0)) return std::nullopt;
    // A program may leave completions for later, above all those of sends, while it awaits a message.
    const bool awaits_message = std::ranges::any_of(queues_, [&](const QueueContents& one) {
      return one.expects_receives && !why_unarmed(*one.queue, sleeper_.tid) &&
             (&one != &contents || contents.receives == 0 || cause == Cause::solicited_only);
    });
    return missed(*cause, contents, !awaits_message);
  }

  // Nothing lies in the queue, but the thread has lost its event to another, or no event can come at all.
  std::optional<MissedEvent> beyond_reach(const QueueContents& contents) const {
    const job::EventSource& queue = *contents.queue;
    const std::optional<Cause> cause = why_unarmed(queue, sleeper_.tid);
    const bool is_deaf =
        sleeper_.call.call == tape::Call::ibv_get_cq_event &&
        std::ranges::all_of(queues_, [&](const QueueContents& one) {
          return why_unarmed(*one.queue, sleeper_.tid) && one.queue->arms <= one.queue->events;
        });
    if (queue.event.time == 0 || queue.event.tid == sleeper_.tid) {
      const bool is_alone =
          rank_.has_all_threads && std::ranges::count(rank_.threads, false, &job::Thread::of_runtime) == 1;
      return is_deaf && is_alone ? std::optional(missed(*cause, contents, true)) : std::nullopt;
    }
    // Threads of a pool take turns, and the one that took the last event is then asleep again.
    const job::Thread* taker = rank_.thread(queue.event.tid);
    if (!cause && (queue.event.time < sleeper_.call.since ||
                   (taker != nullptr && taker->waits() && tape::has_trait(taker->call.call, tape::kSleeps))))
      return std::nullopt;
    const bool is_taker_at_work =
        taker != nullptr && !taker->waits() && taker->state == job::KernelState::running;
    return missed(Cause::taken_by_other_thread, contents,
                  is_deaf && sleeper_.tid == rank_.pid && !is_taker_at_work);
  }

  const job::Rank& rank_;
  const job::Thread& sleeper_;
  std::vector<QueueContents> queues_;
};

}  // namespace

std::optional<MissedEvent> missed_at_queues(const JoinedWorld& world, const job::Rank& rank,
                                            const job::Thread& sleeper) {
  return ChannelSleep(world, rank, sleeper).missed_event();
}

// The library waits until the two counts are equal, so too many acknowledgements block it too.
std::optional<MissedEvent> missed_acknowledgement(const job::RankDetails& details,
                                                  const job::Thread& destroyer) {
  for (const job::EventSource& source : details.event_state.sources)
    if (source.handle == destroyer.call.buffer && source.events != source.acknowledged)
      return MissedEvent{MissedEvent::Cause::unacknowledged, &source, true};
  return std::nullopt;
}

}  // namespace ranktape::diagnose
