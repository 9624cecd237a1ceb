// The needs of a thread that waits for events.
#include "diagnose/waits/layers.h"

namespace ranktape::diagnose {
namespace {

Needs missed_need(const WaitingThread& waiter, const MissedEvent& missed) {
  return {{.dependency = Dependency::event,
           .operation = &waiter.thread.call,
           .missed_event = &waiter.events.missed.emplace_back(missed)}};
}

Needs unknown_need(const WaitingThread& waiter, Ranks awaited = {}) {
  return {{Dependency::unknown, &waiter.thread.call, RankSet::of(std::move(awaited))}};
}

// A receive that nobody is connected to yet could be meant for any rank.
Ranks possible_sources(const WaitingThread& waiter, const AwaitedMessage& awaited) {
  if (awaited.stray && awaited.stray.sender == &waiter.rank && awaited.sources.empty()) return {};
  if (!awaited.sources.empty() || awaited.request == nullptr ||
      awaited.request->purpose == job::UcpRequest::Purpose::handler)
    return awaited.sources;
  Ranks others;
  for (const job::Rank& rank : waiter.world.ranks)
    if (&rank != &waiter.rank) others.push_back(rank.rank);
  return others;
}

Needs ucp_message_need(const WaitingThread& waiter, AwaitedMessage awaited) {
  awaited.sources = possible_sources(waiter, awaited);
  Ranks living = awaited.sources;
  std::erase_if(living,
                [&](int32_t rank) { return waiter.world.find(rank)->state() == job::State::finished; });
  // The wait is then a cause in itself, whatever the senders are doing.
  if (awaited.mismatch == AwaitedMessage::Mismatch::no_handler ||
      (awaited.mismatch != AwaitedMessage::Mismatch::none && waiter.events.standstill.is_total()))
    living.clear();
  return {{.dependency = Dependency::ucp_message,
           .operation = &waiter.thread.call,
           .awaited = RankSet::of(std::move(living)),
           .awaited_message = &waiter.events.awaited.emplace_back(std::move(awaited))}};
}

// Ranks that all progress their workers in the course of their work need not be waiting for their handlers.
bool may_be_at_work(const WaitingThread& waiter, const AwaitedMessage& awaited) {
  const auto progresses = [](const job::Rank& rank) {
    const job::Thread* main = rank.main_thread();
    return main != nullptr && main->call.call == tape::Call::ucp_worker_progress;
  };
  return awaited.request->purpose == job::UcpRequest::Purpose::handler && progresses(waiter.rank) &&
         std::ranges::any_of(awaited.sources,
                             [&](int32_t rank) { return progresses(*waiter.world.find(rank)); });
}

// For a worker at which nothing points to a mistake.
Needs plain_needs(const WaitingThread& waiter, const Mailbox& mailbox) {
  Ranks in_transit = mailbox.owing;
  for (const job::UcpRequest* request : mailbox.requests)
    if (request->purpose == job::UcpRequest::Purpose::send && !request->is_complete) {
      const job::Rank* target = waiter.world.peer(request->peer);
      append(in_transit, target != nullptr ? Ranks{target->rank} : mailbox.partners);
    }
  const AwaitedMessage awaited = awaited_at(mailbox, waiter.thread.tid);
  const SentMessage undelivered = mailbox.undelivered();
  if (undelivered && undelivered.send == awaited.earlier.send) in_transit.push_back(undelivered.sender->rank);
  if (!in_transit.empty()) return unknown_need(waiter, std::move(in_transit));
  if (awaited.request == nullptr) {
    const bool sleeps = tape::has_trait(waiter.thread.call.call, tape::kSleeps);
    return sleeps && !mailbox.partners.empty() ? unknown_need(waiter, mailbox.partners) : Needs();
  }
  if (may_be_at_work(waiter, awaited)) return {};
  // Its peer is not recorded, or it is a server that nobody has connected to.
  if (mailbox.partners.empty() && (mailbox.has_endpoints || possible_sources(waiter, awaited).empty()))
    return mailbox.has_endpoints ? unknown_need(waiter) : Needs();
  return ucp_message_need(waiter, awaited);
}

// What a correct program can show too counts only where nobody is left to end the sleep.
bool is_credible(const WaitingThread& waiter, const MissedEvent& missed, std::span<const Mailbox> mailboxes) {
  const auto is_known = [&](const Mailbox& one) { return one.worker != missed.source || !one.sent.empty(); };
  return std::ranges::all_of(mailboxes, is_known) && waiter.events.standstill.is_total();
}

bool has_queues(const job::EventState& state, uint64_t channels) {
  return std::ranges::any_of(state.sources, [&](const job::EventSource& source) {
    return source.kind == tape::SourceKind::completion_queue && (source.channel & channels) != 0;
  });
}

Needs channel_needs(const WaitingThread& waiter) {
  const job::Thread& thread = waiter.thread;
  const job::EventState& state = waiter.world.details(waiter.rank).event_state;
  std::vector<Mailbox> mailboxes;
  for (const job::EventSource& source : state.sources)
    if (source.kind == tape::SourceKind::worker && (source.channel & thread.call.buffer) != 0)
      mailboxes.push_back(waiter.events.messages.mailbox_of(waiter.rank, source));

  std::optional<MissedEvent> missed;
  if (tape::has_trait(thread.call.call, tape::kSleeps)) {
    missed = missed_at_queues(waiter.world, waiter.rank, thread);
    for (const Mailbox& mailbox : mailboxes) keep_surer(missed, missed_at_worker(mailbox, thread));
  }
  if (missed && missed->is_sure) return missed_need(waiter, *missed);
  if (!mailboxes.empty() && waiter.rank.transport_request_of(thread.tid) != nullptr) return ucx_needs(waiter);

  const bool is_of_verbs =
      thread.call.call == tape::Call::ibv_get_cq_event || has_queues(state, thread.call.buffer);
  Needs of_verbs = is_of_verbs ? verbs_needs(waiter) : Needs();
  if (!of_verbs.empty() && of_verbs[0].dependency == Dependency::posted_receive) return of_verbs;
  if (is_helper_thread(waiter.rank, thread))
    return thread.call.call == tape::Call::ibv_get_cq_event ? of_verbs : Needs();
  for (const Mailbox& mailbox : mailboxes) {
    const AwaitedMessage awaited = awaited_at(mailbox, thread.tid);
    if (awaited.mismatch == AwaitedMessage::Mismatch::none) continue;
    // With no peer on record, nothing says that the right message will not come.
    if (awaited.stray || !awaited.sources.empty()) return ucp_message_need(waiter, awaited);
  }
  if (missed && is_credible(waiter, *missed, mailboxes)) return missed_need(waiter, *missed);
  for (const Mailbox& mailbox : mailboxes)
    if (Needs needs = plain_needs(waiter, mailbox); !needs.empty()) return needs;
  return of_verbs;
}

bool may_look_closely(const WaitingThread& waiter) {
  EventWaits& events = waiter.events;
  if (events.last_rank == &waiter.rank) return true;
  if (events.allowance == 0) return false;
  events.allowance--;
  events.last_rank = &waiter.rank;
  return true;
}

}  // namespace

Needs event_needs(const WaitingThread& waiter) {
  const tape::Call call = waiter.thread.call.call;
  if (tape::has_trait(call, tape::kAwaitsAcknowledgement)) {
    const std::optional<MissedEvent> missed =
        missed_acknowledgement(waiter.world.details(waiter.rank), waiter.thread);
    return missed ? missed_need(waiter, *missed) : verbs_needs(waiter);
  }
  if (call == tape::Call::ibv_get_cq_event || may_look_closely(waiter)) return channel_needs(waiter);
  const bool is_awaiting =
      tape::has_trait(call, tape::kSleeps) && !is_helper_thread(waiter.rank, waiter.thread);
  return is_awaiting ? unknown_need(waiter) : Needs();
}

}  // namespace ranktape::diagnose
