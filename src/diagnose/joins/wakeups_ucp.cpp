// The wakeups that a thread can lose at a worker of UCP.
#include "diagnose/joins/wakeups.h"

namespace ranktape::diagnose {
namespace {

class WorkerSleep {
  using Cause = MissedEvent::Cause;
  using Purpose = job::UcpRequest::Purpose;

 public:
  WorkerSleep(const Mailbox& mailbox, const job::Thread& sleeper)
      : mailbox_(mailbox), worker_(*mailbox.worker), sleeper_(sleeper), undelivered_(mailbox.undelivered()) {}

  // A loop that times out and progresses the worker needs no wakeup.
  bool is_neglected() const {
    return std::ranges::any_of(mailbox_.rank->workers, [&](const job::Worker& one) {
      return one.handle == worker_.handle && one.life.ended == 0 && one.idle_ns >= sleeper_.quiet_ns / 2;
    });
  }

  std::optional<MissedEvent> unserved() const {
    const bool is_busy = worker_.arming == tape::Arming::busy;
    // One wake says little: the thread may have gone on to sleep for another reason.
    if (worker_.idle_wakes > 1 ? is_busy || undelivered_
                               : worker_.idle_wakes == 1 && !is_busy && undelivered_)
      return missed(Cause::not_progressed, true, undelivered_);
    if (!is_busy) return std::nullopt;
    return missed(Cause::arming_refused, undelivered_ || worker_.event.time < worker_.armed.time,
                  undelivered_);
  }

  std::optional<MissedEvent> unarmed() const {
    const std::optional<Cause> cause = why_unarmed(worker_, sleeper_.tid);
    if (!cause || mailbox_.sent.empty()) return std::nullopt;
    if (undelivered_) return missed(*cause, true, undelivered_);
    // A message that an open receive would take may have been sent before the last progress, and arrived
    // after.
    for (const SentMessage& message : mailbox_.sent)
      for (const job::UcpRequest* request : mailbox_.requests)
        if (!request->is_complete && request->takes(message.send->kind, message.send->tag))
          return missed(*cause, false, message);
    return std::nullopt;
  }

  // Whatever else the thread still expects would give an event, so then it may be sleeping for that.
  std::optional<MissedEvent> finished() const {
    if (worker_.has_untracked_requests || mailbox_.rank->transport_request_of(sleeper_.tid) != nullptr)
      return std::nullopt;
    const job::UcpRequest* unseen = nullptr;
    bool expects_more = false;
    bool has_handler = false;
    for (const job::UcpRequest* request : mailbox_.requests) {
      if (request->purpose == Purpose::handler) {
        has_handler = true;
      } else if (request->posted.tid == sleeper_.tid) {
        expects_more = expects_more || !request->is_complete;
        if (request->is_complete) unseen = request;
      }
    }
    if (const job::Step& received = worker_.received; received.tid == sleeper_.tid && received.time != 0) {
      const bool is_after_arming = received.time > worker_.armed.time;
      if (expects_more && !is_after_arming) return std::nullopt;
      const bool is_taken = worker_.event.time > received.time && worker_.event.tid != sleeper_.tid;
      return missed(is_taken ? Cause::taken_by_other_thread : Cause::already_complete,
                    is_after_arming && !expects_more && !has_handler);
    }
    if (unseen == nullptr || expects_more) return std::nullopt;
    const bool is_taken = unseen->progress.time != 0 && unseen->progress.tid != sleeper_.tid;
    MissedEvent found = missed(is_taken ? Cause::taken_by_other_thread : Cause::already_complete,
                               unseen->purpose == Purpose::receive && !has_handler);
    found.request = unseen;
    return found;
  }

  // Another thread has had the last event, and has left nothing for this one to wait for.
  std::optional<MissedEvent> taken() const {
    const auto is_open = [](const job::UcpRequest* one) {
      return !one->is_complete && one->purpose != Purpose::handler;
    };
    if (worker_.event.time == 0 || worker_.event.tid == sleeper_.tid || worker_.has_untracked_requests ||
        std::ranges::any_of(mailbox_.requests, is_open))
      return std::nullopt;
    return missed(Cause::taken_by_other_thread, false);
  }

  std::optional<MissedEvent> arrived() const {
    if (!worker_.unexpected_tag) return std::nullopt;
    const uint64_t tag = *worker_.unexpected_tag;
    const auto sent = std::ranges::find_if(mailbox_.sent, [&](const SentMessage& one) {
      return one.send->kind == tape::MessageKind::tagged && one.send->tag == tag;
    });
    MissedEvent found =
        missed(Cause::already_arrived, false, sent != mailbox_.sent.end() ? *sent : SentMessage{});
    bool expects_other = worker_.has_untracked_requests;
    for (const job::UcpRequest* request : mailbox_.requests) {
      if (request->purpose == Purpose::probe && request->takes(tape::MessageKind::tagged, tag)) {
        found.request = request;
      } else if (!request->is_complete) {
        expects_other = true;
      }
    }
    found.is_sure = found.request != nullptr && !expects_other;
    return found.request != nullptr || !expects_other ? std::optional(found) : std::nullopt;
  }

 private:
  MissedEvent missed(Cause cause, bool is_sure, SentMessage message = {}) const {
    return {.cause = cause, .source = &worker_, .is_sure = is_sure, .message = message};
  }

  const Mailbox& mailbox_;
  const job::EventSource& worker_;
  const job::Thread& sleeper_;
  SentMessage undelivered_;
};

}  // namespace

std::optional<MissedEvent> missed_at_worker(const Mailbox& mailbox, const job::Thread& sleeper) {
  const WorkerSleep sleep(mailbox, sleeper);
  const bool is_neglected = sleep.is_neglected();
  std::optional<MissedEvent> best = is_neglected ? sleep.unserved() : std::nullopt;
  // A thread that wakes now and then looks at its requests again.
  if (is_neglected || sleeper.asleep_ns >= sleeper.quiet_ns / 2) {
    keep_surer(best, sleep.finished());
    keep_surer(best, sleep.arrived());
    keep_surer(best, sleep.taken());
  }
  if (is_neglected) keep_surer(best, sleep.unarmed());
  return best;
}

}  // namespace ranktape::diagnose
