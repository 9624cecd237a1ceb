#include "probe/tables/messages.h"

#include "probe/core/threads.h"
#include "probe/tables/lock_free.h"
#include "tape/format/variables.h"

namespace ranktape::probe {
namespace {

constinit KeyIndex channel_index;
constinit KeyIndex total_index;

uint64_t increment(uint64_t& count) {
  return recorder.concurrent ? __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED) : ++count;
}

// Two threads may each make an entry for one channel. Readers add them up.
tape::Channel* channel_in(KeyIndex& index, std::span<tape::Channel> entries, uint64_t comm,
                          uint64_t peer_and_tag) {
  const uint64_t key = mix(comm, peer_and_tag) | 1;
  int32_t slot = index.find(key);
  if (slot != KeyIndex::kNone) return &entries[static_cast<size_t>(slot)];
  slot = index.insert(key);
  if (slot == KeyIndex::kNone) return nullptr;
  tape::Channel& entry = entries[static_cast<size_t>(slot)];
  store_word(&entry.peer, peer_and_tag);
  tape::store(entry.comm, comm);
  return &entry;
}

// Programs that number their tags by iteration fill any table. Their totals per peer still tell whether
// anything is under way.
[[gnu::noinline]] tape::Channel* total_for(uint64_t comm, uint64_t peer_and_tag) {
  const auto [peer, tag] = std::bit_cast<std::array<int32_t, 2>>(peer_and_tag);
  tape::Channel* entry = channel_in(total_index, recorder.tape.channel_totals, comm,
                                    paired(peer, tag >= 0 ? tape::kOtherTags : tag));
  if (entry == nullptr) note_loss(tape::Loss::channels);
  return entry;
}

tape::Channel* channel(uint64_t comm, uint64_t peer_and_tag) {
  if (comm == 0 || static_cast<int32_t>(peer_and_tag) < 0) return nullptr;
  tape::Channel*& last = this_thread.channel;
  if (last != nullptr && last->comm == comm && load_word(&last->peer) == peer_and_tag) return last;
  last = channel_in(channel_index, recorder.tape.channels, comm, peer_and_tag);
  return last != nullptr ? last : total_for(comm, peer_and_tag);
}

uint64_t note_send(tape::Channel& entry, const tape::Operation& send) {
  entry.send_site = send.site;
  entry.send_bytes = send.bytes;
  entry.send_time = send.since;
  return increment(entry.sent);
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
  return channel_index.start(recorder.tape.channels.size()) &&
         total_index.start(recorder.tape.channel_totals.size());
}

void count_send(tape::Operation& send) {
  tape::Channel* entry = channel(send.comm, load_word(&send.peer));
  send.order = entry != nullptr ? note_send(*entry, send) : 0;
}

bool uncount_send(const tape::Operation& send) {
  const int32_t slot = channel_index.find(mix(send.comm, load_word(&send.peer)) | 1);
  return slot != KeyIndex::kNone &&
         claim(recorder.tape.channels[static_cast<size_t>(slot)].sent, send.order, send.order - 1);
}

uint64_t count_receive(const tape::Operation& receive, int32_t source, int32_t tag) {
  tape::Channel* entry = channel(receive.comm, paired(source, tag));
  if (entry == nullptr) return 0;
  if (receive.peer == tape::kAnyPeer || receive.tag == tape::kAnyTag) entry->wildcard_site = receive.site;
  return increment(entry->received);
}

void count_rma(const tape::Operation& operation, const tape::Comm& window) {
  tape::Channel* entry = channel(window.id, paired(operation.peer, tape::kRmaTag));
  if (entry == nullptr) return;
  if (entry->send_time < window.flushed) entry->received = entry->sent;
  note_send(*entry, operation);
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
