// A channel has a home, which is where it is as a rule. Those of a peer's consecutive tags are adjacent, so a
// program that numbers its tags by iteration goes through the table in order. If its home is taken, a channel
// is elsewhere in the same set of entries. A byte for each entry, kept in private memory, tells which of
// those are worth comparing.
#include "probe/tables/channels.h"

#include <utility>

#include "probe/tables/lock_free.h"
#include "tape/format/variables.h"

namespace ranktape::probe {
namespace {

constexpr uint32_t kSetSize = 16;
constexpr uint8_t kFree = 0;
constexpr uint8_t kChanging = 2;  // the marks of entries in use are odd

constexpr uint32_t kMarkBits = 7;

using Marks = std::array<uint8_t, kSetSize>;

constinit Marks* set_marks = nullptr;
constinit uint32_t set_bits = 0;
constinit uint32_t slot_mask = 0;
// In channels made: when each entry was made, or last found to be busy.
constinit uint32_t* made_at = nullptr;
constinit uint32_t channels_made = 0;
// For a busy channel, how many messages it had when it was last spared.
constinit uint64_t* spared_at = nullptr;
constinit KeyIndex total_index;
constinit tape::Channel* last_total = nullptr;

// Its lowest bits give the set, and those above them the home in it and the mark.
uint64_t place_number(uint64_t comm, uint64_t peer_and_tag) {
  return ((comm + static_cast<uint32_t>(peer_and_tag)) * 0x9e3779b97f4a7c15 >> (64 - kMarkBits - set_bits)) +
         (peer_and_tag >> 32);
}

// An entry of the table, with its mark.
struct Slot {
  uint32_t index;
  uint8_t& mark;

  tape::Channel& entry() const { return recorder.tape.channels[index]; }
  bool begin_change(uint8_t seen) const {
    return recorder.concurrent ? claim(mark, seen, kChanging) : mark == seen;
  }
};

Slot slot_at(uint32_t set, uint32_t way) { return {way << set_bits | set, set_marks[set][way]}; }

class Place {
 public:
  Place(uint64_t comm, uint64_t peer_and_tag) : Place(comm, peer_and_tag, place_number(comm, peer_and_tag)) {}

  tape::Channel* find() const {
    return first_with(mark_, [&](Slot slot) { return is_channel_of(slot.entry(), comm_, peer_and_tag_); });
  }

  tape::Channel* take_free() const {
    const auto take = [&](Slot slot) { return slot.begin_change(kFree) && open(slot); };
    return tape::load(home_.mark) == kFree && take(home_) ? &home_.entry() : first_with(kFree, take);
  }

  // Programs that number their tags by iteration fill any table. So an old and idle tag is added to its
  // peer's total: the one that is at home here, or else the oldest of the set.
  tape::Channel* take_idle() const {
    constexpr uint32_t kAhead = 4;
    __builtin_prefetch(&recorder.tape.channels[(home_.index + kAhead) & slot_mask], 1);
    const bool is_home_old = channels_made - made_at[home_.index] > slot_mask / 4;
    return is_home_old && reclaim(home_) ? &home_.entry() : take_oldest(comm_, peer_and_tag_);
  }

 private:
  Place(uint64_t comm, uint64_t peer_and_tag, uint64_t number)
      : comm_(comm),
        peer_and_tag_(peer_and_tag),
        set_(static_cast<uint32_t>(number) & slot_mask / kSetSize),
        home_{static_cast<uint32_t>(number) & slot_mask, set_marks[set_][(number >> set_bits) % kSetSize]},
        mark_(static_cast<uint8_t>((number >> set_bits) * 2 + 1)) {}

  // The first entry that has `mark`, and that `accept` takes. Others may be offered too.
  template <typename Accept>
  tape::Channel* first_with(uint8_t mark, Accept accept) const {
    constexpr uint64_t kOnes = 0x0101010101010101;
    const auto hits_in = [&](size_t first) {
      const uint64_t differences = load_word(&set_marks[set_][first]) ^ (mark * kOnes);
      return (differences - kOnes) & ~differences & kOnes << 7;
    };
    for (uint64_t hits = hits_in(0) >> 1 | hits_in(8); hits != 0; hits &= hits - 1) {
      const auto bit = static_cast<uint32_t>(std::countr_zero(hits));
      if (const Slot slot = slot_at(set_, bit / 8 + bit % 2 * 8); accept(slot)) return &slot.entry();
    }
    return nullptr;
  }

  bool open(Slot slot) const {
    tape::Channel& entry = slot.entry();
    made_at[slot.index] = ++channels_made;
    store_word(&entry.peer, peer_and_tag_);
    tape::store(entry.comm, comm_);
    tape::store(slot.mark, mark_);
    return true;
  }

  bool reclaim(Slot slot) const;
  [[gnu::noinline]] static tape::Channel* take_oldest(uint64_t comm, uint64_t peer_and_tag);

  uint64_t comm_;
  uint64_t peer_and_tag_;
  uint32_t set_;
  Slot home_;
  uint8_t mark_;
};

uint64_t total_key(uint64_t comm, uint64_t peer_and_tag) { return mix(comm, peer_and_tag) | 1; }

[[gnu::noinline]] tape::Channel* find_total(uint64_t comm, uint64_t peer_and_tag) {
  const int32_t slot = total_index.find(total_key(comm, peer_and_tag));
  return slot != KeyIndex::kNone ? &recorder.tape.channel_totals[static_cast<size_t>(slot)] : nullptr;
}

// Null if there is no room. Two threads may each make an entry for the same total, and readers add them up.
[[gnu::noinline, gnu::cold]] tape::Channel* add_total(uint64_t comm, uint64_t peer_and_tag) {
  const int32_t slot = total_index.insert(total_key(comm, peer_and_tag));
  if (slot == KeyIndex::kNone) return nullptr;
  tape::Channel& entry = recorder.tape.channel_totals[static_cast<size_t>(slot)];
  store_word(&entry.peer, peer_and_tag);
  tape::store(entry.comm, comm);
  return &entry;
}

tape::Channel* total_of_peer(uint64_t comm, uint64_t peer_and_tag) {
  const uint64_t peer_and_others = paired(static_cast<int32_t>(peer_and_tag), tape::kOtherTags);
  tape::Channel* total = tape::load(last_total);
  if (total != nullptr && is_channel_of(*total, comm, peer_and_others)) [[likely]]
    return total;
  total = find_total(comm, peer_and_others);
  if (total == nullptr) total = add_total(comm, peer_and_others);
  tape::store(last_total, total);
  return total;
}

// A total keeps a checksum of its tags, from which a reader can tell which messages are still under way.
void add_counts(tape::Channel& total, int32_t tag, uint64_t sent, uint64_t received) {
  const uint64_t weight = tape::tag_weight(tag);
  const auto add_all = [&](auto add) {
    add(total.sent, sent);
    add(total.received, received);
    add(total.sent_tags(), sent * weight);
    add(total.received_tags(), received * weight);
  };
  if (!recorder.concurrent) return add_all([](uint64_t& sum, uint64_t more) { sum += more; });
  add_all([](uint64_t& sum, uint64_t more) {
    if (more != 0) __atomic_add_fetch(&sum, more, __ATOMIC_RELAXED);
  });
}

// A channel that has carried many messages is spared for as long as it carries more.
bool is_idle(uint32_t slot) {
  constexpr uint64_t kFew = 4;
  const uint64_t messages = recorder.tape.channels[slot].sent + recorder.tape.channels[slot].received;
  return messages <= kFew || std::exchange(spared_at[slot], messages) == messages;
}

uint64_t take_count(uint64_t& count) {
  return recorder.concurrent ? __atomic_exchange_n(&count, 0, __ATOMIC_SEQ_CST) : std::exchange(count, 0);
}

bool Place::reclaim(Slot slot) const {
  tape::Channel& entry = slot.entry();
  const uint8_t mark = tape::load(slot.mark);
  if (mark % 2 == 0 || !slot.begin_change(mark)) return false;
  const uint64_t peer_and_tag = load_word(&entry.peer);
  // One that stands for epochs or remote accesses cannot be added to others.
  tape::Channel* total =
      tag_in(peer_and_tag) >= 0 && is_idle(slot.index) ? total_of_peer(entry.comm, peer_and_tag) : nullptr;
  if (total == nullptr) [[unlikely]] {
    made_at[slot.index] = channels_made;
    tape::store(slot.mark, mark);
    return false;
  }
  withdraw(entry);
  const uint64_t sent = take_count(entry.sent);
  add_counts(*total, tag_in(peer_and_tag), sent, take_count(entry.received));
  entry.send_site = entry.send_bytes = entry.send_time = entry.wildcard_site = 0;
  return open(slot);
}

tape::Channel* Place::take_oldest(uint64_t comm, uint64_t peer_and_tag) {
  const Place place(comm, peer_and_tag);
  const auto age = [&, present = channels_made](uint32_t way) {
    return present - made_at[slot_at(place.set_, way).index];
  };
  uint32_t spared = 0;  // a bit for each way
  for (uint32_t tried = 0; tried <= kSetSize; tried++) {
    // If all are busy, one of them has to go.
    if (tried == kSetSize) spared = 0;
    auto oldest = static_cast<uint32_t>(std::countr_one(spared));
    for (uint32_t way = oldest + 1; way < kSetSize; way++)
      if ((spared >> way & 1) == 0 && age(way) > age(oldest)) oldest = way;
    if (const Slot slot = slot_at(place.set_, oldest); place.reclaim(slot)) return &slot.entry();
    spared |= 1U << oldest;
  }
  return nullptr;
}

// One that stands for epochs or remote accesses goes among the totals if its set is full.
[[gnu::noinline]] tape::Channel* add_special(uint64_t comm, uint64_t peer_and_tag) {
  tape::Channel* entry = find_total(comm, peer_and_tag);
  if (entry == nullptr) entry = Place(comm, peer_and_tag).take_free();
  if (entry == nullptr) entry = add_total(comm, peer_and_tag);
  if (entry == nullptr) note_loss(tape::Loss::channels);
  return entry;
}

[[gnu::noinline, gnu::flatten]] tape::Channel* find_away_or_add(uint64_t comm, uint64_t peer_and_tag) {
  const Place place(comm, peer_and_tag);
  if (tape::Channel* entry = place.find()) return entry;
  if (tag_in(peer_and_tag) < 0) return add_special(comm, peer_and_tag);
  tape::Channel* entry = place.take_free();
  return entry != nullptr ? entry : place.take_idle();
}

}  // namespace

bool start_channels() {
  const size_t count = recorder.tape.channels.size();
  last_total = nullptr;
  set_bits = static_cast<uint32_t>(std::countr_zero(count / kSetSize));
  slot_mask = static_cast<uint32_t>(count - 1);
  set_marks = reserve<Marks>(count / kSetSize);
  made_at = reserve<uint32_t>(count);
  spared_at = reserve<uint64_t>(count);
  return set_marks != nullptr && made_at != nullptr && spared_at != nullptr &&
         total_index.start(recorder.tape.channel_totals.size());
}

tape::Channel* find_channel(uint64_t comm, uint64_t peer_and_tag) { return Place(comm, peer_and_tag).find(); }

[[gnu::noinline]] tape::Channel* find_or_add_channel(uint64_t comm, uint64_t peer_and_tag) {
  tape::Channel& home = recorder.tape.channels[place_number(comm, peer_and_tag) & slot_mask];
  return is_channel_of(home, comm, peer_and_tag) ? &home : find_away_or_add(comm, peer_and_tag);
}

[[gnu::noinline, gnu::cold]] void add_to_total(uint64_t comm, uint64_t peer_and_tag, uint64_t sent,
                                               uint64_t received) {
  tape::Channel* total = total_of_peer(comm, peer_and_tag);
  total != nullptr ? add_counts(*total, tag_in(peer_and_tag), sent, received)
                   : note_loss(tape::Loss::channels);
}

void drop_channels(uint64_t comm) {
  for (uint32_t position = 0; position <= slot_mask; position++) {
    const Slot slot = slot_at(position / kSetSize, position % kSetSize);
    const uint8_t seen = tape::load(slot.mark);
    if (seen % 2 == 0 || slot.entry().comm != comm || !claim(slot.mark, seen, kChanging)) continue;
    publish(slot.entry(), tape::Channel{});
    tape::store(slot.mark, kFree);
  }
  for (size_t slot = 0; slot < recorder.tape.channel_totals.size(); slot++) {
    if (total_index.key_at(static_cast<int32_t>(slot)) == 0 ||
        recorder.tape.channel_totals[slot].comm != comm)
      continue;
    publish(recorder.tape.channel_totals[slot], tape::Channel{});
    total_index.erase(static_cast<int32_t>(slot));
  }
}

}  // namespace ranktape::probe
