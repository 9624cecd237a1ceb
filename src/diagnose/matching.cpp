#include "diagnose/matching.h"

#include <algorithm>
#include <set>

#include "job/activity.h"

namespace ranktape::diagnose {
namespace {

using tape::kAnyPeer;
using tape::kAnyTag;
using tape::kOtherTags;

bool accepts(const Envelope& pattern, const Envelope& message) {
  return pattern.comm == message.comm && (pattern.source == kAnyPeer || pattern.source == message.source) &&
         (message.tag == kOtherTags || pattern.tag == message.tag ||
          (pattern.tag == kAnyTag && message.tag >= 0));
}

// Whether an earlier wildcard's choice can change what is left for `pattern`.
bool depends_on(const Envelope& pattern, const Envelope& earlier) {
  const bool overlaps =
      pattern.comm == earlier.comm &&
      (pattern.source == kAnyPeer || earlier.source == kAnyPeer || pattern.source == earlier.source) &&
      (pattern.tag == kAnyTag || earlier.tag == kAnyTag || pattern.tag == earlier.tag);
  const bool covers = (pattern.source == kAnyPeer || pattern.source == earlier.source) &&
                      (pattern.tag == kAnyTag || pattern.tag == earlier.tag);
  return overlaps && !covers;
}

// Once either side has run out of room for a pair's tags, only the pair's totals agree.
void fold_tags(Inbox& inbox) {
  for (auto total = inbox.begin(); total != inbox.end(); ++total) {
    if (total->first.tag != kOtherTags) continue;
    const auto first = inbox.lower_bound({total->first.comm, total->first.source, 0});
    const auto last = inbox.upper_bound({total->first.comm, total->first.source, INT32_MAX});
    for (auto tagged = first; tagged != last; ++tagged) {
      total->second.sent += tagged->second.sent;
      total->second.received += tagged->second.received;
    }
    total->second.ambiguous = true;
    inbox.erase(first, last);
  }
}

}  // namespace

Matching::Matching(const job::World& world) {
  for (const job::Rank& rank : world.ranks) {
    for (const tape::Channel& channel : rank.tape.channels) {
      if (channel.tag == tape::kRmaTag) continue;
      if (channel.sent != 0) {
        Flow& out = inboxes_[channel.peer][{channel.comm, rank.rank, channel.tag}];
        out.sent += channel.sent;
        out.at_sender = &channel;
      }
      if (channel.received != 0) {
        Flow& in = inboxes_[rank.rank][{channel.comm, channel.peer, channel.tag}];
        in.received += channel.received;
        in.wildcard_site = std::max(in.wildcard_site, channel.wildcard_site);
      }
    }
  }
  for (auto& [rank, inbox] : inboxes_) fold_tags(inbox);
  for (const job::Rank& rank : world.ranks) claim_messages(rank);
}

void Matching::claim_messages(const job::Rank& receiver) {
  Inbox& inbox = inboxes_[receiver.rank];
  std::vector<const tape::Operation*> operations = job::pending(receiver);
  // A probe sees only what no receive takes.
  std::stable_partition(operations.begin(), operations.end(),
                        [](auto* one) { return one->action != tape::Action::probe; });
  std::set<Envelope> choosers;
  for (const tape::Operation* receive : operations) {
    if (receive->action != tape::Action::receive && receive->action != tape::Action::probe) continue;
    const Envelope pattern{receive->comm, receive->peer, receive->tag};
    const bool any_source = pattern.source == kAnyPeer;
    Match match{false, true, pattern.source};
    std::vector<Inbox::iterator> offers;
    const auto last = inbox.upper_bound({pattern.comm, any_source ? INT32_MAX : pattern.source, INT32_MAX});
    for (auto at = inbox.lower_bound({pattern.comm, any_source ? INT32_MIN : pattern.source, INT32_MIN});
         at != last; ++at) {
      if (at->first.tag == kOtherTags) match.certain = false;
      if (accepts(pattern, at->first) && at->second.unclaimed() != 0) offers.push_back(at);
    }
    const bool is_cancelled = (receive->flags & tape::Operation::kCancelled) != 0;
    const bool had_doubt = std::any_of(choosers.begin(), choosers.end(),
                                       [&](const Envelope& earlier) { return depends_on(pattern, earlier); });
    match.certain = match.certain && !had_doubt && !is_cancelled;
    match.found = !offers.empty();
    if (match.found) match.peer = offers[0]->first.source;
    receives_[receive] = match;
    if (offers.empty() || receive->action == tape::Action::probe) continue;
    offers[0]->second.claimed++;
    if (any_source || pattern.tag == kAnyTag) offers[0]->second.wildcard_site = receive->site;
    if (offers.size() == 1 && match.certain) continue;
    // A cancelled receive may have taken nothing, so it leaves all of its communicator in doubt.
    choosers.insert(is_cancelled ? Envelope{pattern.comm, kAnyPeer, kAnyTag} : pattern);
    for (const auto& offer : offers) offer->second.ambiguous = true;
  }
}

Match Matching::of_receive(const tape::Operation& receive) const {
  const auto found = receives_.find(&receive);
  return found != receives_.end() ? found->second : Match{};
}

Match Matching::of_send(const job::Rank& sender, const tape::Operation& send) const {
  if (const Flow totals = flow(send.peer, {send.comm, sender.rank, kOtherTags}); totals.ambiguous)
    return {totals.unclaimed() == 0, false, send.peer};
  const Flow tagged = flow(send.peer, {send.comm, sender.rank, send.tag});
  // Wildcards that had a choice may have left this message, and not the one that was left here.
  const Inbox& all = inbox(send.peer);
  const bool may_be_left =
      tagged.ambiguous && send.order > tagged.received &&
      std::any_of(all.begin(), all.end(), [&](const auto& other) {
        return other.first.comm == send.comm && other.second.ambiguous && other.second.unclaimed() != 0;
      });
  return {send.order <= tagged.received + tagged.claimed && !may_be_left,
          !tagged.ambiguous && send.order != 0, send.peer};
}

const Inbox& Matching::inbox(int32_t receiver) const {
  static const Inbox empty;
  const auto found = inboxes_.find(receiver);
  return found != inboxes_.end() ? found->second : empty;
}

Flow Matching::flow(int32_t receiver, const Envelope& envelope) const {
  const Inbox& all = inbox(receiver);
  const auto found = all.find(envelope);
  return found != all.end() ? found->second : Flow{};
}

}  // namespace ranktape::diagnose
