#include "probe/tables/requests.h"

#include "probe/core/threads.h"
#include "probe/tables/lock_free.h"
#include "probe/tables/messages.h"

namespace ranktape::probe {
namespace {

constinit uint32_t handle_spacing = 0;

class RequestTable {
 public:
  bool start(std::span<tape::Request> entries) {
    entries_ = entries.data();
    slots_ = reserve<HeldRequest>(entries.size());
    mask_ = entries.size() - 1;
    reach_ = 1;
    last_steps_ = reserve<uint8_t>(kHintsPerSlot * entries.size());
    return slots_ != nullptr && last_steps_ != nullptr;
  }

  // Libraries make their requests side by side. With slots that are side by side too, a program's requests
  // lie in few pages.
  HeldRequest& home_of(uint64_t handle) const { return slots_[handle >> handle_spacing & mask_]; }

  // Libraries give one shared handle to all sends that complete at once, so a slot that has the handle
  // already is used again.
  static bool is_open_to(uint64_t key, uint64_t handle) { return key == 0 || key == handle; }

  // Only a slot that other threads may want is taken atomically. A locked instruction waits for all earlier
  // stores, and so for the message that was just sent.
  static bool hold(HeldRequest& slot, uint64_t key, uint64_t handle) {
    if (recorder.concurrent) [[unlikely]]
      return claim(slot.key, key, handle | HeldRequest::kHeld);
    slot.key = handle | HeldRequest::kHeld;
    return true;
  }

  // A held slot for a new request, or null.
  HeldRequest* place(uint64_t handle) {
    if (HeldRequest* slot = place_at(handle, 0)) return slot;
    uint8_t& last_step = last_step_of(handle);
    if (HeldRequest* slot = place_at(handle, tape::load(last_step))) return slot;
    for (uint8_t step = 1; step < kWindow; step++) {
      if (tape::load(reach_) == step) claim<uint32_t>(reach_, step, step + 1);
      if (HeldRequest* slot = place_at(handle, step)) return tape::store(last_step, step), slot;
    }
    return nullptr;
  }

  HeldRequest* find_and_hold(uint64_t handle) {
    if (HeldRequest* slot = hold_at(handle, tape::load(last_step_of(handle)))) return slot;
    for (uint32_t step = 0; step < tape::load(reach_); step++)
      if (HeldRequest* slot = hold_at(handle, step)) return slot;
    return nullptr;
  }

  HeldRequest* find(uint64_t handle) const {
    for (uint32_t step = 0; step < tape::load(reach_); step++)
      if (HeldRequest& slot = slots_[index_at(handle, step)];
          (tape::load(slot.key) | HeldRequest::kHeld) == (handle | HeldRequest::kHeld))
        return &slot;
    return nullptr;
  }

  std::span<HeldRequest> slots() const { return {slots_, mask_ + 1}; }

 private:
  HeldRequest* place_at(uint64_t handle, uint32_t step) {
    const size_t index = index_at(handle, step);
    HeldRequest& slot = slots_[index];
    if (const uint64_t key = tape::load(slot.key); !is_open_to(key, handle) || !hold(slot, key, handle))
      return nullptr;
    slot.entry = &entries_[index];
    return &slot;
  }

  HeldRequest* hold_at(uint64_t handle, uint32_t step) {
    HeldRequest& slot = slots_[index_at(handle, step)];
    return tape::load(slot.key) == handle && hold(slot, handle, handle) ? &slot : nullptr;
  }

  // Where in its window a handle last found room away from home. Libraries use their handles again, so this
  // spares a nearly full table most of its searches.
  uint8_t& last_step_of(uint64_t handle) const {
    return last_steps_[mix(0, handle) >> 24 & (kHintsPerSlot * (mask_ + 1) - 1)];
  }

  size_t index_at(uint64_t handle, uint32_t step) const {
    const uint64_t hash = mix(0, handle);
    return (step == 0 ? handle >> handle_spacing : (hash >> 40) + step * (hash >> 16 | 1)) & mask_;
  }

  // A request lives in one of these many slots: its home, and others that its hash chooses.
  static constexpr uint32_t kWindow = 48;
  static constexpr size_t kHintsPerSlot = 8;

  HeldRequest* slots_ = nullptr;
  tape::Request* entries_ = nullptr;
  uint8_t* last_steps_ = nullptr;
  size_t mask_ = 0;
  uint32_t reach_ = 0;  // how far into its window any request has ever been put
};

// Each is made when it is first needed, and is four times as large as the one before.
constexpr size_t kFirstSpillEntries = 16 << 10;
constexpr size_t kSpills = 5;

constinit RequestTable taped_requests;
constinit std::array<RequestTable*, kSpills> spills{};
constinit int32_t spilled_requests = 0;

[[gnu::noinline, gnu::cold]] void count_spilled(int32_t change) {
  __atomic_add_fetch(&spilled_requests, change, __ATOMIC_RELAXED);
  note_loss(tape::Loss::requests, change);
}

RequestTable* spill_table(size_t level) {
  if (tape::load(spills[level]) == nullptr) {
    const size_t count = kFirstSpillEntries << 2 * level;
    auto* table = reserve<RequestTable>(1);
    auto* entries = table != nullptr ? reserve<tape::Request>(count) : nullptr;
    if (entries != nullptr && table->start({entries, count}))
      claim<RequestTable*>(spills[level], nullptr, table);
  }
  return tape::load(spills[level]);
}

HeldRequest* hold_spilled(uint64_t handle) {
  for (size_t level = 0; level < kSpills && tape::load(spills[level]) != nullptr; level++)
    if (HeldRequest* request = spills[level]->find_and_hold(handle); request != nullptr) return request;
  return nullptr;
}

[[gnu::noinline, gnu::cold]] HeldRequest* place_anywhere(uint64_t handle) {
  // A shared handle must not get a second entry, which no wait would remove.
  HeldRequest* request = hold_spilled(handle);
  if (request == nullptr) request = taped_requests.place(handle);
  if (request != nullptr) return request;
  static constinit bool is_out_of_memory = false;
  for (size_t level = 0; level < kSpills && request == nullptr && !is_out_of_memory; level++) {
    RequestTable* table = spill_table(level);
    is_out_of_memory = table == nullptr;
    if (table != nullptr) request = table->place(handle);
  }
  if (request != nullptr) request->is_spilled = true;
  request != nullptr ? count_spilled(1) : note_loss(tape::Loss::requests);
  return request;
}

// A request that has outlived its burst moves into the tape when the program asks for it.
[[gnu::noinline, gnu::cold]] HeldRequest* hold_and_recall(uint64_t handle) {
  HeldRequest* spilled = hold_spilled(handle);
  // The array knows its requests by their places.
  HeldRequest* taped = spilled != nullptr && spilled->entry->asked_at != tape::Request::kInArray
                           ? taped_requests.place(handle)
                           : nullptr;
  if (taped == nullptr) return spilled;
  taped->origin = spilled->origin;
  publish(*taped->entry, *spilled->entry);
  remove_request(*spilled);
  return taped;
}

[[gnu::noinline]] HeldRequest* hold_further(uint64_t handle) {
  HeldRequest* request = taped_requests.find_and_hold(handle);
  return request != nullptr || tape::load(spilled_requests) == 0 ? request : hold_and_recall(handle);
}

}  // namespace

constinit bool is_request_array_stale = false;

void set_handle_spacing(uint32_t bits) { handle_spacing = bits; }

bool start_requests() { return taped_requests.start(recorder.tape.requests); }

void add_request(uint64_t handle, const tape::Operation& operation, uint8_t flags,
                 const RequestOrigin& origin) {
  if (handle == 0) return;
  HeldRequest* request = tape::load(spilled_requests) == 0 ? taped_requests.place(handle) : nullptr;
  if (request == nullptr && (request = place_anywhere(handle)) == nullptr) return;
  tape::Request& entry = *request->entry;
  request->origin = origin;
  if (entry.asked_at == tape::Request::kInArray) is_request_array_stale = true;
  publish_by(entry, operation.since, [&] {
    copy_operation(entry.operation, operation, flags, static_cast<uint16_t>(this_thread.tid));
    entry.asked_at = entry.asked_by = 0;
  });
  let_go(*request);
}

bool repeat_request(uint64_t handle, const tape::Operation& operation, uint64_t stamp) {
  HeldRequest& slot = taped_requests.home_of(handle);
  const uint64_t key = tape::load(slot.key);
  if (slot.origin.stamp != stamp || !RequestTable::is_open_to(key, handle) ||
      tape::load(spilled_requests) != 0) [[unlikely]]
    return false;
  if (recorder.concurrent) [[unlikely]] {
    if (!claim(slot.key, key, handle | HeldRequest::kHeld)) return false;
    // Another thread's request may have come and gone meanwhile.
    if (slot.origin.stamp != stamp) return tape::store(slot.key, key), false;
  }
  tape::Operation& entry = slot.entry->operation;
  entry.buffer = operation.buffer;
  entry.order = operation.order;
  entry.tag = operation.tag;
  tape::store(entry.since, operation.since);
  tape::store(slot.key, handle);
  return true;
}

HeldRequest* find_request(uint64_t handle) {
  if (handle == 0) return nullptr;
  HeldRequest* request = taped_requests.find(handle);
  for (size_t level = 0; request == nullptr && level < kSpills && tape::load(spills[level]) != nullptr;
       level++)
    request = spills[level]->find(handle);
  return request;
}

HeldRequest* hold_request(uint64_t handle) {
  HeldRequest& slot = taped_requests.home_of(handle);
  if (handle == 0) [[unlikely]]
    return nullptr;
  if (tape::load(slot.key) == handle && RequestTable::hold(slot, handle, handle)) [[likely]]
    return &slot;
  return hold_further(handle);
}

void remove_request(HeldRequest& request) {
  const bool is_spilled = request.is_spilled;
  withdraw(*request.entry);
  tape::store(request.key, 0);
  if (is_spilled) [[unlikely]]
    count_spilled(-1);
}

void repoint_requests(const tape::Comm* from, tape::Comm* to) {
  const auto repoint = [&](const RequestTable& table) {
    for (HeldRequest& request : table.slots())
      if (request.origin.comm == from) request.origin.comm = to;
  };
  repoint(taped_requests);
  for (const RequestTable* table : spills)
    if (table != nullptr && spilled_requests != 0) repoint(*table);
}

}  // namespace ranktape::probe
