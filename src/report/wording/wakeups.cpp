// The words for lost-wakeup.
#include "report/wording/wakeups.h"

namespace ranktape::report {
namespace {

class WakeupWording {
  using Cause = diagnose::MissedEvent::Cause;

 public:
  WakeupWording(Writer& out, const diagnose::LostWakeup& facts)
      : out_(out),
        sleeper_(facts.sleeper),
        rank_(sleeper_.rank()),
        missed_(facts.missed),
        source_(*missed_.source) {}

  void write() {
    out_.say("Rank {} {}", rank_.rank, out_.waited(*sleeper_.wait));
    if (missed_.cause == Cause::unacknowledged) {
      of_acknowledgements();
    } else if (source_.kind == tape::SourceKind::worker) {
      of_worker();
      add_worker_evidence();
    } else {
      of_queue();
      add_queue_evidence();
    }
    out_.add_places(sleeper_);
    if (missed_.cause != Cause::unacknowledged && !missed_.is_sure)
      out_.add_evidence("no thread of the job is still at work, so nothing else will end the wait");
  }

 private:
  std::string at(const job::Step& step) const { return out_.at(rank_, step.site); }
  // " at 1.204 s (app.c:12)"
  std::string when(const job::Step& step) const {
    return fmt::format(" at {}{}{}", out_.moment(step.time), at(step),
                       step.tid != sleeper_.wait->thread->tid ? fmt::format(", by thread {}", step.tid) : "");
  }
  void blame(const job::Step& step) { out_.add_site(rank_, step.site); }

  void of_acknowledgements() {
    const bool is_of_queue = source_.kind == tape::SourceKind::completion_queue;
    const bool is_async = source_.kind == tape::SourceKind::async_events;
    const std::string_view take = is_of_queue ? "ibv_get_cq_event"
                                  : is_async  ? "ibv_get_async_event"
                                              : "rdma_get_cm_event";
    const std::string_view acknowledge = is_of_queue ? "ibv_ack_cq_events"
                                         : is_async  ? "ibv_ack_async_event"
                                                     : "rdma_ack_cm_event";
    out_.say(
        ", which returns only when each event of the object has been acknowledged once. {}{} has taken {}, "
        "and {} has acknowledged {}.",
        take, at(source_.event), counted(source_.events, "event"), acknowledge,
        source_.acknowledged == 0 ? "none" : std::to_string(source_.acknowledged));
    if (source_.event.time != 0)
      out_.add_evidence("the last event{} was taken{}",
                        source_.last_event.empty() ? "" : ", " + source_.last_event + ",",
                        when(source_.event));
    blame(source_.event);
    out_.advise("Call {} for each event that {} returns, before {}.", acknowledge, take,
                call_name(sleeper_.operation().call));
  }

  void of_queue() {
    const uint64_t count = uint64_t{missed_.receives} + missed_.sends;
    const std::string_view poll_after = "poll it until it is empty, and only then sleep";
    out_.say(" for an event of a completion queue{}. ",
             count != 0 ? " that already holds " + counted(count, "completion") : "");
    out_.advise("Arm the queue with ibv_req_notify_cq, then {}. Repeat all three after each event.",
                poll_after);
    switch (missed_.cause) {
      case Cause::never_armed:
        return out_.say("The queue was never armed with ibv_req_notify_cq, so it gives no event.");
      case Cause::not_rearmed:
        return out_.say(
            "Arming is good for one event, and the queue was not armed again after the last was taken{}.",
            at(source_.event));
      case Cause::taken_by_other_thread:
        out_.say("Thread {} took the event{}, and an event goes to one thread only.", source_.event.tid,
                 at(source_.event));
        blame(source_.event);
        return out_.advise(
            "Let one thread take the channel's events and wake the others, or give each thread a "
            "queue and a channel of its own.");
      case Cause::solicited_only:
        out_.say("ibv_req_notify_cq{} armed it for solicited events only, which {}.", at(source_.armed),
                 missed_.receives != 0 ? "a message gives only if it is sent with IBV_SEND_SOLICITED"
                                       : "the completion of a send is not");
        blame(source_.armed);
        return out_.advise("Pass 0 as solicited_only{}. After arming, {}.",
                           missed_.receives != 0 ? ", or send with IBV_SEND_SOLICITED" : "", poll_after);
      case Cause::not_emptied:
        out_.say(
            "The last poll{} did not empty it, and only a completion that comes after arming gives an event.",
            at(source_.polled));
        return blame(source_.polled);
      default:
        out_.say(
            "Only a completion that comes after ibv_req_notify_cq{} gives an event, and the queue was not "
            "polled after it was armed.",
            at(source_.armed));
        return blame(source_.armed);
    }
  }

  void add_queue_evidence() {
    const diagnose::Connection& connection = missed_.connection;
    if (missed_.receives != 0) {
      out_.add_evidence("{}: the peer has sent {}, and this end has polled {}", connection_text(connection),
                        counted(connection.their_queue().sends, "message"), connection.our_queue().received);
    } else if (missed_.sends != 0) {
      out_.add_evidence("{}: the completion of the request posted at {}{} has not been polled",
                        connection_text(connection), out_.moment(connection.our_queue().oldest_post_time),
                        out_.at(rank_, connection.our_queue().oldest_post_site));
    }
    out_.add_evidence("the queue of {}{} has had {} and {}", call_name(source_.life.call),
                      out_.at(rank_, source_.life.site), counted(source_.arms, "arming"),
                      counted(source_.events, "event"));
    add_steps({{&source_.armed, "last armed"},
               {&source_.event, "last event taken"},
               {&source_.polled, "last polled"}});
  }

  void of_worker() {
    out_.say(" for an event of its UCX worker. ");
    out_.advise(
        "Before each sleep: call ucp_worker_progress until it returns 0, check whether the awaited request "
        "or "
        "message is there, and call ucp_worker_arm. If that returns UCS_ERR_BUSY, start over.");
    switch (missed_.cause) {
      case Cause::never_armed:
        return out_.say("A message has been sent to it, but the worker was never armed with ucp_worker_arm.");
      case Cause::not_rearmed:
        return out_.say(
            "A message has been sent to it, but arming is good for one event, and ucp_worker_arm was not "
            "called again after the last progress{}.",
            at(source_.event));
      case Cause::arming_refused:
        out_.say("ucp_worker_arm{} returned UCS_ERR_BUSY: events were pending, and the worker is not armed.",
                 at(source_.armed));
        return blame(source_.armed);
      case Cause::not_progressed:
        return out_.say(
            "The event has come, but ucp_worker_progress has not been called since, and nothing "
            "completes until the worker is drained.");
      case Cause::already_arrived: return of_arrived_message();
      case Cause::taken_by_other_thread: return of_other_threads_progress();
      default: return of_complete_request();
    }
  }

  void of_arrived_message() {
    out_.say("A message with tag {:#x} has already arrived there, and gives no second event.",
             source_.unexpected_tag.value_or(0));
    if (missed_.request == nullptr) return out_.say(" No receive has been posted for it.");
    out_.say(" The probe{} came before the progress that took it in.", at(missed_.request->posted));
    blame(missed_.request->posted);
  }

  void of_other_threads_progress() {
    const job::Step& progress = missed_.request != nullptr ? missed_.request->progress : source_.event;
    out_.say("Thread {} took the event when it progressed the worker{}, {}.", progress.tid, at(progress),
             missed_.request != nullptr ? "which completed this thread's " + request_text()
                                        : "and an event goes to one thread only");
    blame(progress);
    out_.advise(
        "Let one thread progress, arm and sleep on the worker, or let the thread that completes another's "
        "request wake it with ucp_worker_signal.");
  }

  void of_complete_request() {
    const job::UcpRequest* request = missed_.request;
    const job::Step progress = request != nullptr                           ? request->progress
                               : source_.event.time > source_.received.time ? source_.event
                                                                            : job::Step();
    if (progress.time == 0) {
      out_.say("Its {} was complete as soon as it was posted, and gives no event.", request_text());
    } else {
      out_.say("Its {} was complete after the progress before the sleep{}, and gives no further event.",
               request_text(), at(progress));
    }
    if (request != nullptr)
      out_.add_evidence("the request has been neither tested nor freed since it completed");
    blame(request != nullptr ? request->posted : source_.received);
  }

  std::string request_text() const {
    const job::UcpRequest* request = missed_.request;
    if (request == nullptr) return "receive" + at(source_.received);
    return (request->purpose == job::UcpRequest::Purpose::send ? "send" : "receive") + at(request->posted);
  }

  void add_worker_evidence() {
    if (missed_.message) out_.add_evidence("{}", sent_text(out_, missed_.message));
    if (missed_.cause == Cause::not_progressed && source_.idle_wakes > 1)
      out_.add_evidence("the worker has signalled that it has work {} since it was last progressed",
                        counted(source_.idle_wakes, "time"));
    out_.add_evidence("the worker is that of ucp_worker_create{}", out_.at(rank_, source_.life.site));
    add_steps({{&source_.armed, source_.arming == tape::Arming::busy ? "arming last refused" : "last armed"},
               {&source_.event, "last progressed with a result"},
               {&source_.received, "last receive posted"}});
  }

  // One line, in the order in which they happened.
  void add_steps(std::vector<std::pair<const job::Step*, std::string_view>> steps) {
    std::ranges::stable_sort(steps, {}, [](const auto& one) { return one.first->time; });
    std::vector<std::string> parts;
    for (const auto& [step, words] : steps)
      if (step->time != 0) parts.push_back(std::string(words) + when(*step));
    if (!parts.empty()) out_.add_evidence("{}", fmt::join(parts, "; then "));
  }

  Writer& out_;
  const diagnose::WaitEdge& sleeper_;
  const job::Rank& rank_;
  const diagnose::MissedEvent& missed_;
  const job::EventSource& source_;
};

}  // namespace

std::string sent_text(const Writer& out, const diagnose::SentMessage& message) {
  const job::UcpSend& send = *message.send;
  return fmt::format(
      "rank {} sent {} at {}{}", message.sender->rank,
      send.kind == tape::MessageKind::tagged   ? fmt::format("a message with tag {:#x}", send.tag)
      : send.kind == tape::MessageKind::active ? fmt::format("an active message with id {}", send.tag)
                                               : "data on a stream",
      out.moment(send.time), out.at(*message.sender, send.site));
}

void word(Writer& out, const diagnose::LostWakeup& facts) { WakeupWording(out, facts).write(); }

}  // namespace ranktape::report
