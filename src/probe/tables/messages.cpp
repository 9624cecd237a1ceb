#include "probe/tables/messages.h"

#include <utility>

#include "probe/core/threads.h"
#include "probe/tables/lock_free.h"
#include "tape/format/variables.h"

namespace ranktape::probe {
namespace {

// What the last search for an idle channel saw of an entry. Counting a message does not have to touch this.
struct Use {
  uint64_t messages;
  uint64_t time;  // in channels made
};

constinit Use* channel_uses = nullptr;
constinit uint64_t channels_made = 0;
constinit KeyIndex channel_index;
constinit KeyIndex total_index;

uint64_t channel_key(uint64_t comm, uint64_t peer_and_tag) { return mix(comm, peer_and_tag) | 1; }

int32_t tag_in(uint64_t peer_and_tag) { return static_cast<int32_t>(peer_and_tag >> 32); }

tape::Channel* open_channel(tape::Channel& entry, uint64_t comm, uint64_t peer_and_tag) {
  store_word(&entry.peer, peer_and_tag);
  tape::store(entry.comm, comm);
  return &entry;
}

// Null if there is no room. Two threads may each make an entry for the same total, and readers add them up.
tape::Channel* total_for(uint64_t comm, uint64_t peer_and_tag) {
  const uint64_t key = channel_key(comm, peer_and_tag);
  const std::span<tape::Channel> totals = recorder.tape.channel_totals;
  if (const int32_t slot = total_index.find(key); slot != KeyIndex::kNone)
    return &totals[static_cast<size_t>(slot)];
  const int32_t slot = total_index.insert(key);
  return slot != KeyIndex::kNone ? open_channel(totals[static_cast<size_t>(slot)], comm, peer_and_tag)
                                 : nullptr;
}

// A total keeps a checksum of its tags, from which a reader can tell which messages are still under way.
void add_to_total(tape::Channel& total, int32_t tag, uint64_t sent, uint64_t received) {
  const auto add = [](uint64_t& sum, uint64_t more) {
    if (more != 0) recorder.concurrent ? __atomic_add_fetch(&sum, more, __ATOMIC_RELAXED) : sum += more;
  };
  add(total.sent, sent);
  add(total.received, received);
  add(total.sent_tags(), sent * tape::tag_weight(tag));
  add(total.received_tags(), received * tape::tag_weight(tag));
}

// Of the first slots that `key` may use, the one whose tag has been idle for longest.
int32_t find_idle_channel(uint64_t key) {
  constexpr uint32_t kCandidates = 8;
  int32_t idlest = KeyIndex::kNone;
  std::pair<bool, uint64_t> least{true, UINT64_MAX};
  for (uint32_t step = 0; step < kCandidates; step++) {
    const int32_t slot = channel_index.slot_at(key, step);
    const tape::Channel& entry = recorder.tape.channels[static_cast<size_t>(slot)];
    if (entry.tag < 0) continue;
    Use& use = channel_uses[slot];
    const uint64_t messages = entry.sent + entry.received;
    const std::pair recency{messages != use.messages, use.time};
    if (recency.first) use = {messages, channels_made};
    if (recency >= least) continue;
    least = recency;
    idlest = slot;
  }
  return idlest;
}

// Programs that number their tags by iteration fill any table. So an idle tag is added to its peer's total,
// and its slot goes to `key`.
int32_t reclaim_channel(uint64_t key) {
  constexpr uint64_t kBeingReclaimed = 2;  // keys are odd
  const int32_t slot = find_idle_channel(key);
  if (slot == KeyIndex::kNone) return slot;
  tape::Channel& entry = recorder.tape.channels[static_cast<size_t>(slot)];
  const uint64_t comm = tape::load(entry.comm);
  const uint64_t peer_and_tag = load_word(&entry.peer);
  tape::Channel* total =
      comm != 0 ? total_for(comm, paired(static_cast<int32_t>(peer_and_tag), tape::kOtherTags)) : nullptr;
  if (total == nullptr || !channel_index.change(slot, channel_key(comm, peer_and_tag), kBeingReclaimed))
    return KeyIndex::kNone;
  withdraw(entry);
  const uint64_t sent = __atomic_exchange_n(&entry.sent, 0, __ATOMIC_SEQ_CST);
  add_to_total(*total, tag_in(peer_and_tag), sent, __atomic_exchange_n(&entry.received, 0, __ATOMIC_SEQ_CST));
  entry.send_site = entry.send_bytes = entry.send_time = entry.wildcard_site = 0;
  channel_index.change(slot, kBeingReclaimed, key);
  return slot;
}

// Two threads may each make an entry for one channel. Readers add them up.
[[gnu::noinline]] tape::Channel* add_channel(uint64_t comm, uint64_t peer_and_tag) {
  const uint64_t key = channel_key(comm, peer_and_tag);
  // One that stands for epochs or remote accesses cannot be added to others, so it stays where it is put.
  const bool is_special = tag_in(peer_and_tag) < 0;
  if (const int32_t slot = is_special ? total_index.find(key) : KeyIndex::kNone; slot != KeyIndex::kNone)
    return &recorder.tape.channel_totals[static_cast<size_t>(slot)];
  int32_t slot = channel_index.insert(key);
  if (slot == KeyIndex::kNone && !is_special) slot = reclaim_channel(key);
  if (slot != KeyIndex::kNone) {
    channel_uses[slot] = {0, ++channels_made};
    return open_channel(recorder.tape.channels[static_cast<size_t>(slot)], comm, peer_and_tag);
  }
  tape::Channel* total = is_special ? total_for(comm, peer_and_tag) : nullptr;
  if (is_special && total == nullptr) note_loss(tape::Loss::channels);
  return total;
}

bool is_counted(uint64_t comm, uint64_t peer_and_tag) {
  return comm != 0 && static_cast<int32_t>(peer_and_tag) >= 0;
}

tape::Channel* channel(uint64_t comm, uint64_t peer_and_tag) {
  if (!is_counted(comm, peer_and_tag)) return nullptr;
  tape::Channel*& last = this_thread.channel;
  if (last != nullptr && last->comm == comm && load_word(&last->peer) == peer_and_tag) return last;
  const int32_t slot = channel_index.find(channel_key(comm, peer_and_tag));
  last = slot != KeyIndex::kNone ? &recorder.tape.channels[static_cast<size_t>(slot)]
                                 : add_channel(comm, peer_and_tag);
  return last;
}

// For a message that has found no channel. It has no order, so this gives zero.
[[gnu::noinline]] uint64_t count_in_total(uint64_t comm, uint64_t peer_and_tag, bool is_sent) {
  if (!is_counted(comm, peer_and_tag) || tag_in(peer_and_tag) < 0) return 0;
  tape::Channel* total = total_for(comm, paired(static_cast<int32_t>(peer_and_tag), tape::kOtherTags));
  total != nullptr ? add_to_total(*total, tag_in(peer_and_tag), is_sent, !is_sent)
                   : note_loss(tape::Loss::channels);
  return 0;
}

// Adds one to `count`, which is in `entry`. Another thread may have reclaimed that since it was looked up.
uint64_t count_in(const tape::Channel& entry, uint64_t& count, uint64_t comm, uint64_t peer_and_tag) {
  if (!recorder.concurrent) return ++count;
  const uint64_t order = __atomic_add_fetch(&count, 1, __ATOMIC_SEQ_CST);
  if (tag_in(peer_and_tag) >= 0 &&
      channel_index.key_at(static_cast<int32_t>(&entry - recorder.tape.channels.data())) !=
          channel_key(comm, peer_and_tag))
    note_loss(tape::Loss::channels);
  return order;
}

uint64_t note_send(tape::Channel& entry, const tape::Operation& send, uint64_t comm, uint64_t peer_and_tag) {
  entry.send_site = send.site;
  entry.send_bytes = send.bytes;
  entry.send_time = send.since;
  return count_in(entry, entry.sent, comm, peer_and_tag);
}

void drop_channels_in(KeyIndex& index, std::span<tape::Channel> entries, uint64_t comm) {
  for (size_t slot = 0; slot < entries.size(); slot++) {
    if (entries[slot].comm != comm) continue;
    publish(entries[slot], tape::Channel{});
    index.erase(static_cast<int32_t>(slot));
  }
}

}  // namespace

bool start_messages() {
  channel_uses = reserve<Use>(recorder.tape.channels.size());
  return channel_uses != nullptr && channel_index.start(recorder.tape.channels.size()) &&
         total_index.start(recorder.tape.channel_totals.size());
}

void count_send(tape::Operation& send) {
  const uint64_t comm = send.comm;
  const uint64_t peer_and_tag = load_word(&send.peer);
  tape::Channel* entry = channel(comm, peer_and_tag);
  send.order = entry != nullptr ? note_send(*entry, send, comm, peer_and_tag)
                                : count_in_total(comm, peer_and_tag, true);
}

bool uncount_send(const tape::Operation& send) {
  const int32_t slot = channel_index.find(channel_key(send.comm, load_word(&send.peer)));
  return send.order != 0 && slot != KeyIndex::kNone &&
         claim(recorder.tape.channels[static_cast<size_t>(slot)].sent, send.order, send.order - 1);
}

uint64_t count_receive(const tape::Operation& receive, int32_t source, int32_t tag) {
  tape::Channel* entry = channel(receive.comm, paired(source, tag));
  if (entry == nullptr) return count_in_total(receive.comm, paired(source, tag), false);
  if (receive.peer == tape::kAnyPeer || receive.tag == tape::kAnyTag) entry->wildcard_site = receive.site;
  return count_in(*entry, entry->received, receive.comm, paired(source, tag));
}

void note_wildcard(const tape::Operation& probe, int32_t source, int32_t tag) {
  if (tape::Channel* entry = channel(probe.comm, paired(source, tag))) entry->wildcard_site = probe.site;
}

void count_rma(const tape::Operation& operation, const tape::Comm& window) {
  tape::Channel* entry = channel(window.id, paired(operation.peer, tape::kRmaTag));
  if (entry == nullptr) return;
  if (entry->send_time < window.flushed) entry->received = entry->sent;
  note_send(*entry, operation, window.id, paired(operation.peer, tape::kRmaTag));
}

void note_flushed(uint64_t window, int32_t target) {
  if (tape::Channel* entry = channel(window, paired(target, tape::kRmaTag)); entry != nullptr)
    entry->received = entry->sent;
}

void drop_channels(uint64_t comm) {
  drop_channels_in(channel_index, recorder.tape.channels, comm);
  drop_channels_in(total_index, recorder.tape.channel_totals, comm);
}

}  // namespace ranktape::probe
