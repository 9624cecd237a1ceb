// Events that a sleeping thread has missed: what it waits for has happened, or nothing can tell it so.
#pragma once

#include "diagnose/joins/links.h"
#include "diagnose/joins/ucp_messages.h"

namespace ranktape::diagnose {

struct MissedEvent {
  enum class Cause : uint8_t {
    // Of a worker or a completion queue
    never_armed,
    not_rearmed,
    taken_by_other_thread,
    // Of a completion queue
    armed_late,   // the completion was there first, and the queue was not polled afterwards
    not_emptied,  // it was polled, but not to its end
    solicited_only,
    // Of a worker
    arming_refused,
    not_progressed,  // it ends every sleep at once
    already_complete,
    already_arrived,  // a message that no receive has taken
    // Of an object that is being destroyed
    unacknowledged,
  };

  Cause cause = Cause::never_armed;
  const job::EventSource* source = nullptr;
  // If not, a correct program that waits for a slow peer can look the same.
  bool is_sure = false;

  // The completions that lie in the queue, going by what both ends have posted.
  uint32_t receives = 0;
  uint32_t sends = 0;
  Connection connection;  // that gave some of them

  const job::UcpRequest* request = nullptr;  // that has completed, or the probe that came too early
  SentMessage message;                       // that the worker holds, or has yet to take in
};

// Each gives the best explanation, which is a sure one if there is any.
std::optional<MissedEvent> missed_at_worker(const Mailbox& mailbox, const job::Thread& sleeper);
// Of the completion queues that the thread sleeps on.
std::optional<MissedEvent> missed_at_queues(const JoinedWorld& world, const job::Rank& rank,
                                            const job::Thread& sleeper);
std::optional<MissedEvent> missed_acknowledgement(const job::RankDetails& details,
                                                  const job::Thread& destroyer);

// Keeps the first that is sure, or else the first.
inline void keep_surer(std::optional<MissedEvent>& best, const std::optional<MissedEvent>& other) {
  if (other && (!best || (other->is_sure && !best->is_sure))) best = other;
}

// Why a source that was armed, or never was, gives the thread no event now. Nothing if it is still armed.
inline std::optional<MissedEvent::Cause> why_unarmed(const job::EventSource& source, int32_t tid) {
  using Cause = MissedEvent::Cause;
  if (source.arming == tape::Arming::never) return Cause::never_armed;
  if (source.event.time <= source.armed.time) return std::nullopt;
  return source.event.tid == tid ? Cause::not_rearmed : Cause::taken_by_other_thread;
}

}  // namespace ranktape::diagnose
