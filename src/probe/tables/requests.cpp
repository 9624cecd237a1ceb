#include "probe/tables/requests.h"

#include "probe/tables/lock_free.h"
#include "probe/tables/messages.h"

namespace ranktape::probe {
namespace {

class RequestTable {
 public:
  bool start(std::span<tape::Request> entries) {
    entries_ = entries;
    holds_ = reserve<HeldRequest>(entries.size());
    return holds_ != nullptr && index_.start(entries.size());
  }

  // A held slot for a new request, or null. Libraries give one shared handle to all sends that complete at
  // once, so a slot that has the handle already is used again.
  HeldRequest* place(uint64_t handle) {
    const int32_t slot = index_.place(handle, [&](int32_t at, uint64_t present) {
      if ((present != 0 && present != handle) || !hold(at)) return false;
      if (index_.key_at(at) == handle || index_.take(at, handle, recorder.concurrent)) return true;
      let_go(holds_[at]);
      return false;
    });
    if (slot == KeyIndex::kNone) return nullptr;
    holds_[slot].entry = &entries_[static_cast<size_t>(slot)];
    return &holds_[slot];
  }

  HeldRequest* find_and_hold(uint64_t handle) {
    const int32_t slot = index_.find_if(handle, [&](int32_t at) {
      if (!hold(at)) return false;
      if (index_.key_at(at) == handle) return true;
      let_go(holds_[at]);
      return false;
    });
    return slot != KeyIndex::kNone ? &holds_[slot] : nullptr;
  }

  bool has(const HeldRequest& request) const {
    return reinterpret_cast<uintptr_t>(&request) - reinterpret_cast<uintptr_t>(holds_) <
           entries_.size() * sizeof request;
  }

  void remove(HeldRequest& request) {
    withdraw(*request.entry);
    index_.erase(static_cast<int32_t>(&request - holds_));
    let_go(request);
  }

  std::span<HeldRequest> holds() const { return {holds_, entries_.size()}; }

 private:
  bool hold(int32_t slot) {
    uint32_t& held = holds_[slot].held;
    if (recorder.concurrent) return claim<uint32_t>(held, 0, 1);
    return held == 0 && (held = 1) != 0;
  }

  KeyIndex index_;
  HeldRequest* holds_ = nullptr;
  std::span<tape::Request> entries_;
};

// Each is made when it is first needed, and is four times as large as the one before.
constexpr size_t kFirstSpillEntries = 16 << 10;
constexpr size_t kSpills = 5;

constinit RequestTable taped_requests;
constinit std::array<RequestTable*, kSpills> spills{};
constinit int32_t spilled_requests = 0;

void count_spilled(int32_t change) {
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

[[gnu::noinline, gnu::cold]] void remove_spilled(HeldRequest& request) {
  for (RequestTable* table : spills)
    if (table != nullptr && table->has(request)) table->remove(request);
  count_spilled(-1);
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
  taped->comm = spilled->comm;
  publish(*taped->entry, *spilled->entry);
  remove_spilled(*spilled);
  return taped;
}

}  // namespace

constinit bool is_request_array_stale = false;

bool start_requests() { return taped_requests.start(recorder.tape.requests); }

void add_request(uint64_t handle, const tape::Operation& operation, tape::Comm* comm, uint8_t flags,
                 uint32_t stack_of) {
  if (handle == 0) return;
  HeldRequest* request = tape::load(spilled_requests) == 0 ? taped_requests.place(handle) : nullptr;
  if (request == nullptr && (request = place_anywhere(handle)) == nullptr) return;
  tape::Request& entry = *request->entry;
  request->comm = comm;
  if (entry.asked_at == tape::Request::kInArray) is_request_array_stale = true;
  publish_by(entry, operation.since, [&] {
    copy_operation(entry.operation, operation, flags, stack_of);
    entry.asked_at = entry.asked_by = 0;
  });
  let_go(*request);
}

HeldRequest* hold_request(uint64_t handle) {
  if (handle == 0) return nullptr;
  HeldRequest* request = taped_requests.find_and_hold(handle);
  return request != nullptr || tape::load(spilled_requests) == 0 ? request : hold_and_recall(handle);
}

void let_go(HeldRequest& request) { tape::store(request.held, 0); }

void remove_request(HeldRequest& request) {
  taped_requests.has(request) ? taped_requests.remove(request) : remove_spilled(request);
}

void repoint_requests(const tape::Comm* from, tape::Comm* to) {
  const auto repoint = [&](const RequestTable& table) {
    for (HeldRequest& request : table.holds())
      if (request.comm == from) request.comm = to;
  };
  repoint(taped_requests);
  for (const RequestTable* table : spills)
    if (table != nullptr && spilled_requests != 0) repoint(*table);
}

}  // namespace ranktape::probe
