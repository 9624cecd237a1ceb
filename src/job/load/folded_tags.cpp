#include "job/load/folded_tags.h"

#include <algorithm>
#include <map>
#include <set>

namespace ranktape::job {
namespace {

// The messages that one rank has sent to another on one communicator.
struct Direction {
  int32_t sender;
  int32_t receiver;
  CommId comm;

  auto operator<=>(const Direction&) const = default;
};

// What the two ends still have of one tag.
struct TagCounts {
  uint64_t sent = 0;
  uint64_t received = 0;
  uint64_t under_way = 0;
  Time last_send_time = 0;
  Site wildcard_site = 0;
};

struct Traffic {
  std::map<int32_t, TagCounts> tags;
  std::vector<Channel*> at_receiver;
  uint64_t folded_sent = 0;
  uint64_t folded_received = 0;
  uint64_t count = 0;     // of the messages under way whose tags are not known yet
  uint64_t checksum = 0;  // of their tags
};

std::map<Direction, Traffic> collect_folded(World& world) {
  std::map<Direction, Traffic> all;
  for (const Rank& rank : world.ranks) {
    for (const TagTotal& total : rank.tag_totals) {
      if (total.sent != 0) {
        Traffic& out = all[{rank.rank, total.peer, total.comm}];
        out.folded_sent += total.sent;
        out.checksum += total.sent_tags;
      }
      if (total.received != 0) {
        Traffic& in = all[{total.peer, rank.rank, total.comm}];
        in.folded_received += total.received;
        in.checksum -= total.received_tags;
      }
    }
  }
  if (all.empty()) return all;
  for (Rank& rank : world.ranks) {
    for (Channel& channel : rank.channels) {
      if (channel.tag < 0) continue;
      if (const auto out = all.find({rank.rank, channel.peer, channel.comm}); out != all.end()) {
        TagCounts& counts = out->second.tags[channel.tag];
        counts.sent += channel.sent;
        counts.last_send_time = std::max(counts.last_send_time, channel.last_send_time);
      }
      if (const auto in = all.find({channel.peer, rank.rank, channel.comm}); in != all.end()) {
        TagCounts& counts = in->second.tags[channel.tag];
        counts.received += channel.received;
        counts.wildcard_site = std::max(counts.wildcard_site, channel.wildcard_site);
        in->second.at_receiver.push_back(&channel);
      }
    }
  }
  return all;
}

// A tag that the sender has counted more often than the receiver is either under way, or so old that the
// receiver has folded it. So the guess is the newest of those. The checksum itself names the last message,
// however old that is. Says whether the checksum bears the guess out.
bool identify_messages(Traffic& traffic) {
  std::vector<std::pair<const int32_t, TagCounts>*> candidates;
  traffic.count = traffic.folded_sent - traffic.folded_received;
  for (auto& entry : traffic.tags) {
    const auto& [tag, counts] = entry;
    traffic.count += counts.sent - counts.received;
    traffic.checksum += (counts.sent - counts.received) * tape::tag_weight(tag);
    if (counts.sent > counts.received) candidates.push_back(&entry);
  }
  std::ranges::sort(candidates, std::greater(), [](const auto* one) { return one->second.last_send_time; });
  for (auto* candidate : candidates) {
    if (traffic.count <= 1) break;
    auto& [tag, counts] = *candidate;
    counts.under_way = std::min(counts.sent - counts.received, traffic.count - 1);
    traffic.count -= counts.under_way;
    traffic.checksum -= counts.under_way * tape::tag_weight(tag);
  }
  if (traffic.count == 0) return true;
  const uint64_t last = tape::tag_with_weight(traffic.checksum);
  if (traffic.count != 1 || last > INT32_MAX) return false;
  traffic.tags[static_cast<int32_t>(last)].under_way++;
  return true;
}

using NewChannels = std::map<int32_t, std::vector<Channel>>;  // by rank

// Renumbers the receiver's messages as the sender now numbers them.
void align_counts(const Direction& direction, const Traffic& traffic, NewChannels& added) {
  for (Channel* channel : traffic.at_receiver) channel->received = 0;
  for (const auto& [tag, counts] : traffic.tags) {
    if (counts.under_way > counts.sent)
      added[direction.sender].push_back({.comm = direction.comm,
                                         .peer = direction.receiver,
                                         .tag = tag,
                                         .sent = counts.under_way - counts.sent,
                                         .last_send_bytes = tape::kNoSize});
    if (counts.sent > counts.under_way)
      added[direction.receiver].push_back({.comm = direction.comm,
                                           .peer = direction.sender,
                                           .tag = tag,
                                           .received = counts.sent - counts.under_way,
                                           .wildcard_site = counts.wildcard_site});
  }
}

// A send's number may stem from before its tag was folded. Only that of a tag's latest send is sure.
void renumber_send(Operation& send, const Traffic& traffic) {
  const auto found = traffic.tags.find(send.tag);
  const bool is_latest = found != traffic.tags.end() && found->second.last_send_time == send.since;
  send.message_number = is_latest ? std::max(found->second.sent, found->second.under_way) : 0;
}

}  // namespace

std::vector<int32_t> unfold_tags(World& world) {
  std::map<Direction, Traffic> all = collect_folded(world);
  if (all.empty()) return {};
  NewChannels added;
  std::set<std::tuple<int32_t, CommId, int32_t>> unknown;  // receiver, communicator and source
  for (auto& [direction, traffic] : all) {
    const bool has_both_ends =
        world.find(direction.sender) != nullptr && world.find(direction.receiver) != nullptr;
    if (has_both_ends && identify_messages(traffic)) {
      align_counts(direction, traffic, added);
      continue;
    }
    for (const int32_t source : {direction.sender, tape::kAnyPeer})
      unknown.insert({direction.receiver, direction.comm, source});
    added[direction.sender].push_back(
        {direction.comm, direction.receiver, tape::kOtherTags, traffic.folded_sent});
    added[direction.receiver].push_back(
        {direction.comm, direction.sender, tape::kOtherTags, 0, traffic.folded_received});
  }
  std::vector<int32_t> in_doubt;
  for (Rank& rank : world.ranks) {
    const std::vector<Channel>& more = added[rank.rank];
    rank.channels.insert(rank.channels.end(), more.begin(), more.end());
    bool waits = false;
    for (Operation& operation : rank.operations) {
      const auto sent = all.find({rank.rank, operation.peer, operation.comm});
      if (operation.is_send() && sent != all.end()) renumber_send(operation, sent->second);
      waits = waits || (operation.is_receive_or_probe() &&
                        unknown.contains({rank.rank, operation.comm, operation.peer}));
    }
    // The counts of ranks that are still moving were read at different times, and so never agree.
    if (waits && rank.quiet_ns() >= kSecond) in_doubt.push_back(rank.rank);
  }
  return in_doubt;
}

}  // namespace ranktape::job
