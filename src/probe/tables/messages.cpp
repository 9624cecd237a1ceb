#include "probe/tables/messages.h"

#include "probe/core/threads.h"
#include "probe/tables/channels.h"
#include "probe/tables/lock_free.h"
#include "probe/tables/typed_channels.h"

namespace ranktape::probe {
namespace {

bool is_counted(uint64_t comm, uint64_t peer_and_tag) {
  const auto peer = static_cast<int32_t>(peer_and_tag);
  return comm != 0 && (peer >= 0 || peer <= tape::kFirstFarPeer);
}

// Null for a message that is not counted, or if there is no room.
tape::Channel* channel(uint64_t comm, uint64_t peer_and_tag, tape::Channel*& hint) {
  if (tape::Channel* last = tape::load(hint); is_channel_of(*last, comm, peer_and_tag)) [[likely]]
    return last;
  tape::Channel* entry = is_counted(comm, peer_and_tag) ? find_or_add_channel(comm, peer_and_tag) : nullptr;
  if (entry != nullptr) tape::store(hint, entry);
  return entry;
}

// The same for a message that is about to be counted.
tape::Channel* channel_of(const tape::Operation& message, uint64_t peer_and_tag, tape::Channel*& hint,
                          uint64_t tape::Channel::*count) {
  if (tape::Channel* last = tape::load(hint); is_channel_of(*last, message.comm, peer_and_tag)) [[likely]]
    return last;
  if (!is_counted(message.comm, peer_and_tag)) return nullptr;
  tape::Channel* entry = find_or_add_channel(message.comm, peer_and_tag);
  if (entry != nullptr) tape::store(hint, entry);
  if ((message.flags & tape::Operation::kTypeNoted) == 0)
    note_typed_channel(message, peer_and_tag, entry != nullptr ? entry->*count + 1 : 0);
  return entry;
}

// For a message that has found no channel. It has no order, so this gives zero.
uint64_t count_in_total(uint64_t comm, uint64_t peer_and_tag, bool is_sent) {
  if (is_counted(comm, peer_and_tag) && tag_in(peer_and_tag) >= 0)
    add_to_total(comm, peer_and_tag, is_sent, !is_sent);
  return 0;
}

// Adds one to `count`, which is in `entry`. Another thread may have given that to another tag meanwhile.
uint64_t count_in(const tape::Channel& entry, uint64_t& count, uint64_t comm, uint64_t peer_and_tag) {
  if (!recorder.concurrent) [[likely]]
    return ++count;
  const uint64_t order = __atomic_add_fetch(&count, 1, __ATOMIC_SEQ_CST);
  if (!is_channel_of(entry, comm, peer_and_tag)) [[unlikely]]
    note_loss(tape::Loss::channels);
  return order;
}

void describe_last_send(tape::Channel& entry, const tape::Operation& send) {
  entry.send_site = send.site;
  entry.send_bytes = send.bytes;
}

}  // namespace

tape::Channel*& unknown_channel() { return this_thread.channel = &no_channel; }

void count_send(tape::Operation& send, tape::Channel*& hint) {
  const uint64_t comm = send.comm;
  const uint64_t peer_and_tag = load_word(&send.peer);
  tape::Channel* entry = channel_of(send, peer_and_tag, hint, &tape::Channel::sent);
  if (entry != nullptr) describe_last_send(*entry, send);
  send.order =
      entry != nullptr ? repeat_send(*entry, send, send.since) : count_in_total(comm, peer_and_tag, true);
}

uint64_t repeat_send(tape::Channel& entry, const tape::Operation& send, uint64_t time) {
  entry.send_time = time;
  if (!recorder.concurrent) [[likely]]
    return ++entry.sent;
  return count_in(entry, entry.sent, send.comm, load_word(&send.peer));
}

bool uncount_send(const tape::Operation& send) {
  tape::Channel* entry = find_channel(send.comm, load_word(&send.peer));
  return send.order != 0 && entry != nullptr && claim(entry->sent, send.order, send.order - 1);
}

uint64_t count_receive(const tape::Operation& receive, int32_t source, int32_t tag, tape::Channel*& hint) {
  const uint64_t comm = receive.comm;
  const uint64_t peer_and_tag = paired(source, tag);
  tape::Channel* entry = channel_of(receive, peer_and_tag, hint, &tape::Channel::received);
  if (entry == nullptr) return count_in_total(comm, peer_and_tag, false);
  if (load_word(&receive.peer) != peer_and_tag) entry->wildcard_site = receive.site;
  return count_in(*entry, entry->received, comm, peer_and_tag);
}

void note_wildcard(const tape::Operation& probe, int32_t source, int32_t tag) {
  if (tape::Channel* entry = channel(probe.comm, paired(source, tag), this_thread.channel))
    entry->wildcard_site = probe.site;
}

void count_rma(const tape::Operation& operation, const tape::Comm& window, tape::Channel*& hint) {
  tape::Channel* entry = channel(window.id, paired(operation.peer, tape::kRmaTag), hint);
  if (entry == nullptr) return;
  if (entry->send_time < window.flushed) entry->received = entry->sent;
  describe_last_send(*entry, operation);
  repeat_access(*entry, operation.since);
}

void repeat_access(tape::Channel& entry, uint64_t time) {
  entry.send_time = time;
  if (recorder.concurrent) [[unlikely]] {
    __atomic_add_fetch(&entry.sent, 1, __ATOMIC_RELAXED);
  } else {
    entry.sent++;
  }
}

void note_flushed(uint64_t window, int32_t target, tape::Channel*& hint) {
  if (tape::Channel* entry = channel(window, paired(target, tape::kRmaTag), hint); entry != nullptr)
    entry->received = entry->sent;
}

}  // namespace ranktape::probe
