#include "probe/tables/descriptors.h"

#include <algorithm>

#include "probe/tables/lock_free.h"

namespace ranktape::probe {
namespace {

// Until the recorder has started, every search looks here.
constinit std::array<Descriptor, Descriptors::kWindow> no_descriptors{};

// The slots that have ever been used, from 1, so that a visit to all touches no other page.
constinit uint16_t* used_slots = nullptr;
constinit uint32_t used_slot_count = 0;

bool is_call_of_a_thread(uint32_t slot) {
  return std::ranges::any_of(recorder.tape.threads.first(tape::load(recorder.tape.control->threads_used)),
                             [&](const tape::Thread& thread) { return thread.descriptor == slot + 1; });
}

// No cell refers to it any more. Another thread that was preempted for long could still be reading it.
bool is_free(const Descriptor& one, uint32_t last_lap, uint32_t lap) {
  return last_lap == 0 ||
         (lap - last_lap >= 2 && (!recorder.concurrent || one.site == 0 || one.tid == thread_id()) &&
          !is_call_of_a_thread(static_cast<uint32_t>(&one - descriptors.slots)));
}

uint32_t next_id(uint32_t last, uint32_t slot) {
  constexpr uint32_t kSlots = 1U << tape::CallDescriptor::kSlotBits;
  constexpr uint32_t kUses = (1U << (tape::CallDescriptor::kIdBits - tape::CallDescriptor::kSlotBits)) - 1;
  return (last / kSlots % kUses + 1) * kSlots + slot;
}

template <typename Visit>
void for_each_used(Visit visit) {
  for (uint32_t i = 0; i < tape::load(used_slot_count); i++)
    if (const uint16_t slot = tape::load(used_slots[i]); slot != 0) visit(descriptors.slots[slot - 1]);
}

void forget(Descriptor& one) { tape::store(one.site, 0); }

}  // namespace

constinit Descriptors descriptors{no_descriptors.data(), 0};

bool start_descriptors() {
  const size_t count = recorder.tape.descriptors.size();
  auto* slots = reserve<Descriptor>(count + Descriptors::kWindow);
  used_slots = reserve<uint16_t>(count);
  if (slots == nullptr || used_slots == nullptr) return false;
  descriptors = {slots, static_cast<uint32_t>(count - 1)};
  return true;
}

Descriptor* add_descriptor(const CallKey& key, const ReturnSlot* path, const tape::Operation& call,
                           tape::Comm* comm) {
  const uint32_t lap = present_lap();
  const auto first = static_cast<uint32_t>(&first_slot_of(key) - descriptors.slots);
  for (uint32_t slot = first; slot < first + Descriptors::kWindow && slot <= descriptors.mask; slot++) {
    Descriptor& one = descriptors.slots[slot];
    const uint32_t last_lap = tape::load(one.lap);
    if (!is_free(one, last_lap, lap) || !claim(one.lap, last_lap, lap)) continue;
    if (one.id == 0)
      tape::store(used_slots[__atomic_fetch_add(&used_slot_count, 1, __ATOMIC_RELAXED)], slot + 1);
    tape::CallDescriptor& entry = recorder.tape.descriptors[slot];
    one = {.site = key.site,
           .frame = key.frame,
           .comm_handle = key.comm,
           .datatype = key.datatype,
           .rank = key.rank,
           .id = next_id(one.id, slot),
           .reduction = key.reduction,
           .operation = &entry.operation,
           .thread_state = paired(static_cast<int32_t>(slot + 1) << 16, 1),
           .path = path,
           .channel = &no_channel,
           .comm = comm,
           .stamp = one.stamp != 0 ? next_stamp(one.stamp) : next_stamp(slot),
           .function = key.function,
           .lap = lap,
           .tid = thread_id()};
    publish(entry, {one.id, call});
    return &one;
  }
  return nullptr;
}

void renew_descriptor(Descriptor& descriptor) {
  descriptor.is_renewed = true;
  descriptor.tid = thread_id();
  tape::store(descriptor.lap, present_lap());
  // The table of accesses may have dropped its entry.
  descriptor.reach = 0;
}

void disarm_descriptors() {
  for_each_used([](Descriptor& one) {
    tape::store(one.armed, nullptr);
    tape::store(one.is_renewed, false);
  });
}

void forget_descriptors_of(const tape::Comm* comm) {
  if (comm == nullptr) return;
  for_each_used([&](Descriptor& one) {
    if (one.comm == comm) forget(one);
  });
}

void forget_descriptors_with(uint64_t datatype, uint64_t handle_mask) {
  for_each_used([&](Descriptor& one) {
    if ((one.datatype & handle_mask) == datatype) forget(one);
  });
}

void forget_descriptors() { for_each_used(forget); }

}  // namespace ranktape::probe
