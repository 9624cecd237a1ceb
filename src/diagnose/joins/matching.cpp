#include "diagnose/joins/matching.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ranktape::diagnose {
namespace {

using tape::kAnyPeer;
using tape::kAnyTag;
using tape::kOtherTags;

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

// Whether `next` is counted in `flow`, which precedes it in an inbox. Once either side has run out of room
// for a pair's tags, only the pair's totals agree.
bool absorbs(const Flow& flow, const Flow& next) {
  return flow.receiver == next.receiver && flow.envelope.comm == next.envelope.comm &&
         flow.envelope.source == next.envelope.source &&
         (flow.envelope.tag == next.envelope.tag ||
          (flow.envelope.tag == kOtherTags && next.envelope.tag >= 0));
}

// The flows that a receive could take a message from, the first last.
struct Offers {
  std::vector<Flow*> flows;
  bool has_exact_counts = true;
  bool is_marked_ambiguous = false;

  Offers(std::span<Flow> inbox, const Envelope& pattern) {
    const bool is_any = pattern.source == kAnyPeer;
    const Envelope first{pattern.comm, is_any ? INT32_MIN : pattern.source, INT32_MIN};
    const Envelope last{pattern.comm, is_any ? INT32_MAX : pattern.source, INT32_MAX};
    for (auto at = std::ranges::lower_bound(inbox, first, {}, &Flow::envelope);
         at != inbox.end() && at->envelope <= last; ++at) {
      const int32_t tag = at->envelope.tag;
      has_exact_counts = has_exact_counts && tag != kOtherTags;
      if ((tag == kOtherTags || tag == pattern.tag || (pattern.tag == kAnyTag && tag >= 0)) &&
          at->unclaimed() != 0)
        flows.push_back(&*at);
    }
    std::ranges::reverse(flows);
  }

  // Earlier receives may have used some up. Only the first two matter: what is taken, and if there is a
  // choice.
  void drop_exhausted() {
    for (size_t place = 1; place <= 2; place++)
      while (flows.size() >= place && flows[flows.size() - place]->unclaimed() == 0)
        flows.erase(flows.end() - static_cast<ptrdiff_t>(place));
  }
};

}  // namespace

Matching::Matching(const job::World& world) : world_(world) {
  collect_flows();
  match_starts_.reserve(world.ranks.size());
  for (const job::Rank& rank : world.ranks) claim_messages(rank);
  for (const Flow& flow : flows_) {
    if (flow.wildcard_site != 0) wildcard_users_.insert({flow.receiver, flow.envelope.comm});
    if (flow.is_ambiguous && flow.unclaimed() != 0)
      doubtful_leftovers_.insert({flow.receiver, flow.envelope.comm});
  }
}

// Each flow is counted in two halves, by its sender and by its receiver.
void Matching::collect_flows() {
  const auto for_each_half = [&](auto take) {
    for (const job::Rank& rank : world_.ranks) {
      for (const job::Channel& one : rank.channels) {
        if (one.sent != 0 && one.peer >= 0 && one.peer < world_.size)
          take(Flow{.envelope = {one.comm, rank.rank, one.tag},
                    .receiver = one.peer,
                    .sent = one.sent,
                    .at_sender = &one});
        if (one.received != 0)
          take(Flow{.envelope = {one.comm, one.peer, one.tag},
                    .receiver = rank.rank,
                    .received = one.received,
                    .wildcard_site = one.wildcard_site});
      }
    }
  };
  std::vector<size_t> ends(static_cast<size_t>(world_.size) + 1);
  for_each_half([&](const Flow& half) { ends[static_cast<size_t>(half.receiver) + 1]++; });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  flows_.resize(ends.back());
  for_each_half([&](const Flow& half) { flows_[ends[static_cast<size_t>(half.receiver)]++] = half; });

  size_t kept = 0;
  for (size_t receiver = 0, begin = 0; receiver + 1 < ends.size(); begin = ends[receiver++]) {
    inbox_starts_.push_back(kept);
    const std::span<Flow> halves = std::span(flows_).subspan(begin, ends[receiver] - begin);
    std::ranges::sort(halves, {}, &Flow::envelope);
    for (const Flow& half : halves) {
      if (kept == 0 || !absorbs(flows_[kept - 1], half)) {
        flows_[kept] = half;
        flows_[kept++].is_ambiguous = half.envelope.tag == kOtherTags;
        continue;
      }
      Flow& flow = flows_[kept - 1];
      flow.sent += half.sent;
      flow.received += half.received;
      flow.wildcard_site = std::max(flow.wildcard_site, half.wildcard_site);
      if (flow.at_sender == nullptr) flow.at_sender = half.at_sender;
    }
  }
  inbox_starts_.push_back(kept);
  flows_.resize(kept);
}

void Matching::claim_messages(const job::Rank& receiver) {
  const size_t start = match_starts_.emplace_back(matches_.size());
  matches_.resize(start + receiver.operations.size());
  const auto number = static_cast<size_t>(receiver.rank);
  const std::span<Flow> own =
      std::span(flows_).subspan(inbox_starts_[number], inbox_starts_[number + 1] - inbox_starts_[number]);
  std::map<Envelope, Offers> by_pattern;
  std::set<Envelope> choosers;
  // A probe sees only what no receive takes.
  for (const tape::Action action : {tape::Action::receive, tape::Action::probe}) {
    for (size_t i = 0; i < receiver.operations.size(); i++) {
      const job::Operation& receive = receiver.operations[i];
      if (receive.action != action) continue;
      const Envelope pattern{receive.comm, receive.peer, receive.tag};
      Offers& offers = by_pattern.try_emplace(pattern, own, pattern).first->second;
      offers.drop_exhausted();
      const bool had_doubt = std::ranges::any_of(
          choosers, [&](const Envelope& earlier) { return depends_on(pattern, earlier); });
      Flow* first = offers.flows.empty() ? nullptr : offers.flows.back();
      const Match& match =
          matches_[start + i] = {first != nullptr && first->envelope.tag != kOtherTags,
                                 offers.has_exact_counts && !had_doubt && !receive.is_cancelled,
                                 first != nullptr ? first->envelope.source : pattern.source};
      if (first == nullptr || action == tape::Action::probe) continue;
      first->claimed++;
      if (pattern.source == kAnyPeer || pattern.tag == kAnyTag) first->wildcard_site = receive.site;
      if (offers.flows.size() == 1 && match.is_certain) continue;
      // A cancelled receive may have taken nothing, so it leaves all of its communicator in doubt.
      choosers.insert(receive.is_cancelled ? Envelope{pattern.comm, kAnyPeer, kAnyTag} : pattern);
      if (!std::exchange(offers.is_marked_ambiguous, true))
        for (Flow* offer : offers.flows) offer->is_ambiguous = true;
    }
  }
}

Match Matching::of_receive(const job::Rank& receiver, const job::Operation& receive) const {
  return matches_[match_starts_[static_cast<size_t>(&receiver - world_.ranks.data())] +
                  static_cast<size_t>(&receive - receiver.operations.data())];
}

Match Matching::of_send(const job::Rank& sender, const job::Operation& send) const {
  if (const Flow& totals = flow(send.peer, {send.comm, sender.rank, kOtherTags}); totals.is_ambiguous)
    return {totals.unclaimed() == 0, false, send.peer};
  const Flow& tagged = flow(send.peer, {send.comm, sender.rank, send.tag});
  // Wildcards that had a choice may have left this message, and not the one that was left here.
  const bool may_be_left = tagged.is_ambiguous && send.message_number > tagged.received &&
                           doubtful_leftovers_.contains({send.peer, send.comm});
  return {send.message_number <= tagged.received + tagged.claimed && !may_be_left,
          !tagged.is_ambiguous && send.message_number != 0, send.peer};
}

std::span<const Flow> Matching::inbox(int32_t receiver) const {
  if (receiver < 0 || receiver >= world_.size) return {};
  const auto number = static_cast<size_t>(receiver);
  return std::span(flows_).subspan(inbox_starts_[number], inbox_starts_[number + 1] - inbox_starts_[number]);
}

const Flow& Matching::flow(int32_t receiver, const Envelope& envelope) const {
  static const Flow none;
  const std::span<const Flow> all = inbox(receiver);
  const auto found = std::ranges::lower_bound(all, envelope, {}, &Flow::envelope);
  return found != all.end() && found->envelope == envelope ? *found : none;
}

std::span<const Flow* const> Matching::unclaimed_like(const Envelope& pattern) const {
  const auto key = [](const Flow* one) {
    return std::tuple(one->envelope.comm, one->envelope.tag, one->envelope.source);
  };
  if (!unclaimed_) {
    unclaimed_.emplace();
    for (const Flow& one : flows_)
      if (one.unclaimed() != 0) unclaimed_->push_back(&one);
    std::ranges::stable_sort(*unclaimed_, {}, key);
  }
  const bool is_any = pattern.source == kAnyPeer;
  return {
      std::ranges::lower_bound(*unclaimed_,
                               std::tuple(pattern.comm, pattern.tag, is_any ? 0 : pattern.source), {}, key),
      std::ranges::upper_bound(
          *unclaimed_, std::tuple(pattern.comm, pattern.tag, is_any ? INT32_MAX : pattern.source), {}, key)};
}

}  // namespace ranktape::diagnose
