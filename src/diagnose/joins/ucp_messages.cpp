#include "diagnose/joins/ucp_messages.h"

namespace ranktape::diagnose {
namespace {

// The clocks of two hosts leave some doubt about which came first.
uint64_t doubt_between(const job::Rank& one, const job::Rank& other) {
  return one.shares_host_with(other) ? 0 : job::kClockDoubt;
}

template <typename Test>
SentMessage latest_sent(const Mailbox& mailbox, Test test) {
  const auto found = std::ranges::find_if(mailbox.sent, test);
  return found != mailbox.sent.end() ? *found : SentMessage{};
}

// The thread's own come first, then receives before probes and handlers, and then the latest.
const job::UcpRequest* foremost_receive(const Mailbox& mailbox, int32_t tid) {
  const auto merit = [&](const job::UcpRequest* one) {
    return std::tuple(one->purpose != job::UcpRequest::Purpose::handler, one->posted.tid == tid,
                      one->purpose == job::UcpRequest::Purpose::receive);
  };
  const job::UcpRequest* best = nullptr;
  for (const job::UcpRequest* one : mailbox.requests)
    if (!one->is_complete && one->purpose != job::UcpRequest::Purpose::send &&
        (best == nullptr || merit(one) >= merit(best)))
      best = one;
  return best;
}

// UCP drops an active message that finds no handler.
bool find_dropped_message(const Mailbox& mailbox, AwaitedMessage& awaited) {
  for (const SentMessage& message : mailbox.sent) {
    const job::UcpSend& send = *message.send;
    if (send.kind != tape::MessageKind::active) continue;
    const auto handler = std::ranges::find_if(
        mailbox.requests, [&](const job::UcpRequest* one) { return one->takes(send.kind, send.tag); });
    const bool has_handler = handler != mailbox.requests.end();
    if (has_handler ? (*handler)->progress.time <= send.time + doubt_between(*mailbox.rank, *message.sender)
                    : mailbox.worker->has_untracked_requests)
      continue;
    awaited.mismatch =
        has_handler ? AwaitedMessage::Mismatch::late_handler : AwaitedMessage::Mismatch::no_handler;
    awaited.stray = message;
    if (has_handler) awaited.request = *handler;
    return true;
  }
  return false;
}

}  // namespace

SentMessage Mailbox::undelivered() const {
  return latest_sent(*this, [&](const SentMessage& message) {
    // What a worker sends to itself arrives within the call.
    const bool is_own = message.sender == rank && message.send->worker == worker->handle;
    return !is_own && message.send->time > worker->event.time + doubt_between(*rank, *message.sender);
  });
}

const UcpMessages::Index& UcpMessages::index() const {
  if (index_) return *index_;
  Index& index = index_.emplace(Index{});
  if (world_.ranks.size() > world_.detail_allowance()) return index;
  for (const job::Rank& rank : world_.ranks) {
    const job::RankDetails& details = world_.details(rank);
    for (const job::UcpSend& send : details.event_state.sends)
      index.by_id[send.peer].sent.push_back({&rank, &send});
    for (const job::UcpRequest& request : details.event_state.requests)
      if (request.purpose == job::UcpRequest::Purpose::send && !request.is_complete)
        index.by_id[request.peer].open_sends.emplace_back(rank.rank, &request);
    std::set<uint64_t> listened;
    for (const job::Endpoint& endpoint : details.endpoints) {
      if (endpoint.life.call != tape::Call::ucp_ep_create || endpoint.life.layer != tape::Layer::ucp)
        continue;
      index.by_id[endpoint.peer].connected.push_back(rank.rank);
      if (endpoint.peer == 0) listened.insert(endpoint.worker);
    }
    index.listened_workers += listened.size();
  }
  return index;
}

Mailbox UcpMessages::mailbox_of(const job::Rank& rank, const job::EventSource& worker) const {
  const job::RankDetails& details = world_.details(rank);
  Mailbox mailbox{&rank, &worker};
  for (const job::UcpRequest& request : details.event_state.requests)
    if (request.worker == worker.handle) mailbox.requests.push_back(&request);
  bool has_listened = false;
  for (const job::Endpoint& endpoint : details.endpoints) {
    if (endpoint.worker != worker.handle || endpoint.life.ended != 0) continue;
    mailbox.has_endpoints = true;
    has_listened = has_listened || endpoint.peer == 0;
    if (const job::Rank* peer = world_.peer(endpoint.peer)) mailbox.partners.push_back(peer->rank);
  }
  const auto add_inbound = [&](job::PeerId id, bool is_for_it) {
    const auto found = index().by_id.find(id);
    if (found == index().by_id.end()) return;
    append(mailbox.partners, found->second.connected);
    if (!is_for_it) return;
    for (const SentMessage& message : found->second.sent)
      if (id != 0 || message.sender != &rank || message.send->worker != worker.handle)
        mailbox.sent.push_back(message);
    for (const auto& open : found->second.open_sends)
      if (open.first != rank.rank && std::ranges::any_of(mailbox.requests, [&](const job::UcpRequest* one) {
            return !one->is_complete && one->takes(open.second->kind, open.second->tag);
          }))
        mailbox.owing.push_back(open.first);
  };
  for (const job::Worker& one : rank.workers)
    if (one.handle == worker.handle && one.life.ended == 0 && one.id != 0) add_inbound(one.id, true);
  // An endpoint from a listener does not name its peer, but where only two workers have any, it is the other.
  if (has_listened) add_inbound(0, index().listened_workers == 2);
  mailbox.partners = sorted(std::move(mailbox.partners));
  std::erase(mailbox.partners, rank.rank);
  std::ranges::stable_sort(mailbox.sent, std::greater(),
                           [](const SentMessage& one) { return one.send->time; });
  return mailbox;
}

AwaitedMessage awaited_at(const Mailbox& mailbox, int32_t tid) {
  AwaitedMessage awaited{
      .worker = mailbox.worker, .request = foremost_receive(mailbox, tid), .sources = mailbox.partners};
  if (find_dropped_message(mailbox, awaited) || awaited.request == nullptr) return awaited;
  const job::UcpRequest& request = *awaited.request;
  awaited.earlier = latest_sent(mailbox, [&](const SentMessage& message) {
    return request.takes(message.send->kind, message.send->tag);
  });
  const std::optional<uint64_t> unexpected = mailbox.worker->unexpected_tag;
  if (request.kind != tape::MessageKind::tagged || !unexpected || request.takes(request.kind, *unexpected))
    return awaited;
  awaited.mismatch = AwaitedMessage::Mismatch::tag;
  awaited.stray = latest_sent(mailbox, [&](const SentMessage& message) {
    return message.send->kind == request.kind && message.send->tag == *unexpected;
  });
  return awaited;
}

}  // namespace ranktape::diagnose
