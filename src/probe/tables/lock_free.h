// Fixed-size tables that need no lock. Keys stay in private memory; only entries are in the tape.
#pragma once

#include <bit>
#include <cstring>

#include "probe/core/recorder.h"

namespace ranktape::probe {

// Stores an entry so that a reader sees all of it or none. `fill` writes all but its first word. Signal-safe.
template <typename Entry, typename Fill>
[[gnu::always_inline]] inline void publish_by(Entry& slot, uint64_t first, Fill fill) {
  auto* word = reinterpret_cast<uint64_t*>(&slot);
  __atomic_store_n(word, 0, __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  fill();
  tape::store(*word, first);
}

template <typename Entry>
void publish(Entry& slot, const Entry& value) {
  uint64_t first = 0;
  std::memcpy(&first, &value, sizeof first);
  publish_by(slot, first, [&] {
    tape::copy_words(reinterpret_cast<uint64_t*>(&slot) + 1,
                     reinterpret_cast<const char*>(&value) + sizeof first, sizeof value - sizeof first);
  });
}

template <typename Entry>
void withdraw(Entry& slot) {
  tape::store(*reinterpret_cast<uint64_t*>(&slot), 0);
  // Otherwise a reader on AArch64 or POWER could see the next entry's fields under this one's first word.
  __atomic_thread_fence(__ATOMIC_RELEASE);
}

template <typename T>
bool claim(T& word, T unclaimed, T value) {
  return __atomic_compare_exchange_n(&word, &unclaimed, value, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

// Maps keys other than zero to slots. A key lives in one of a few slots, its window, that begin where its
// hash points. A search reads all of them, so erasing needs no tombstone. If all are taken, the key does not
// fit.
class KeyIndex {
 public:
  static constexpr int32_t kNone = -1;

  // `slots` is a power of two.
  bool start(size_t slots) {
    keys_ = reserve<uint64_t>(slots);
    mask_ = static_cast<uint32_t>(slots - 1);
    return keys_ != nullptr;
  }

  // The first slot that has `key`, and for which `accept(slot)` holds.
  template <typename Accept>
  int32_t find_if(uint64_t key, Accept accept) const {
    for (uint32_t step = 0; step < tape::load(reach_); step++)
      if (const int32_t slot = slot_at(key, step); key_at(slot) == key && accept(slot)) return slot;
    return kNone;
  }

  // The first slot in the window of `key` that `settle(slot, key in it)` takes for it.
  template <typename Settle>
  int32_t place(uint64_t key, Settle settle) {
    for (uint32_t step = 0; step < kWindow; step++) {
      if (tape::load(reach_) == step) claim(reach_, step, step + 1);
      if (const int32_t slot = slot_at(key, step); settle(slot, key_at(slot))) return slot;
    }
    return kNone;
  }

  int32_t find(uint64_t key) const {
    return find_if(key, [](int32_t) { return true; });
  }

  int32_t insert(uint64_t key) {
    return place(key, [&](int32_t slot, uint64_t present) { return present == 0 && take(slot, key); });
  }

  int32_t slot_at(uint64_t key, uint32_t step) const {
    return static_cast<int32_t>((((key * 0x9e3779b97f4a7c15) >> 36) + step) & mask_);
  }

  uint64_t key_at(int32_t slot) const { return tape::load(keys_[slot]); }
  // Only a slot that other threads may want is taken atomically. A locked instruction waits for all earlier
  // stores, and so for the message that was just sent.
  bool take(int32_t slot, uint64_t key, bool is_contested = true) {
    if (is_contested) return claim<uint64_t>(keys_[slot], 0, key);
    return key_at(slot) == 0 && (tape::store(keys_[slot], key), true);
  }
  bool change(int32_t slot, uint64_t from, uint64_t to) { return claim(keys_[slot], from, to); }
  void erase(int32_t slot) { tape::store(keys_[slot], 0); }

 private:
  static constexpr uint32_t kWindow = 48;

  uint64_t* keys_ = nullptr;
  uint32_t mask_ = 0;
  uint32_t reach_ = 0;  // how far into its window any key has ever been put
};

// Objects by handle. A released object stays in the tape until its entry is needed, oldest first.
template <typename Entry>
class Registry {
 public:
  bool start(std::span<Entry> entries) {
    entries_ = entries;
    const size_t slots = 2 * std::bit_ceil(entries.size());
    positions_ = reserve<uint32_t>(slots + entries.size());
    live_ = positions_ + slots;
    return positions_ != nullptr && index_.start(slots);
  }

  Entry* find(uint64_t handle) const {
    const int32_t slot = handle != 0 ? index_.find(handle) : KeyIndex::kNone;
    return slot != KeyIndex::kNone ? &entries_[positions_[slot]] : nullptr;
  }

  bool empty() const { return tape::load(live_count_) == 0; }
  bool half_full() const { return 2 * tape::load(live_count_) >= entries_.size(); }
  size_t room() const { return entries_.size() - tape::load(live_count_); }
  bool full() const { return tape::load(live_count_) >= entries_.size(); }

  // An entry for the caller to publish into, or null if all are live.
  Entry* add(uint64_t handle) {
    release(handle);  // a handle that is given out again was freed without the recorder's knowledge
    if (handle == 0 || full()) return nullptr;
    for (size_t tried = 0; tried < entries_.size(); tried++) {
      const auto position =
          static_cast<uint32_t>(__atomic_fetch_add(&cursor_, 1, __ATOMIC_RELAXED) % entries_.size());
      if (tape::load(live_[position]) != 0 || !claim<uint32_t>(live_[position], 0, 1)) continue;
      const int32_t slot = index_.insert(handle);
      if (slot == KeyIndex::kNone) {
        tape::store(live_[position], 0);
        break;
      }
      positions_[slot] = position;
      __atomic_fetch_add(&live_count_, 1, __ATOMIC_RELAXED);
      return &entries_[position];
    }
    return nullptr;
  }

  // Calls `visit` with the handle and the entry of each live object. It may release that one.
  template <typename Visit>
  void for_each(Visit visit) {
    for (size_t slot = 0; slot < 2 * std::bit_ceil(entries_.size()); slot++)
      if (const uint64_t handle = index_.key_at(static_cast<int32_t>(slot)); handle != 0)
        visit(handle, entries_[positions_[slot]]);
  }

  void move(uint64_t from, uint64_t to) {
    release(to);
    const int32_t old_slot = index_.find(from);
    const int32_t new_slot = old_slot != KeyIndex::kNone ? index_.insert(to) : KeyIndex::kNone;
    if (new_slot == KeyIndex::kNone) return release(from);
    positions_[new_slot] = positions_[old_slot];
    index_.erase(old_slot);
  }

  // Call this before the real release, after which another thread may be given the same handle.
  void release(uint64_t handle) {
    const int32_t slot = handle != 0 ? index_.find(handle) : KeyIndex::kNone;
    if (slot == KeyIndex::kNone) return;
    const uint32_t position = positions_[slot];
    index_.erase(slot);
    tape::store(live_[position], 0);
    __atomic_fetch_sub(&live_count_, 1, __ATOMIC_RELAXED);
  }

 private:
  std::span<Entry> entries_;
  KeyIndex index_;
  uint32_t* positions_ = nullptr;
  uint32_t* live_ = nullptr;
  uint64_t cursor_ = 0;
  uint64_t live_count_ = 0;
};

}  // namespace ranktape::probe
