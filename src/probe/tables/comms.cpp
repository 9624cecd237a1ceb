#include "probe/tables/comms.h"

#include <pthread.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "probe/core/threads.h"
#include "probe/tables/channels.h"
#include "probe/tables/collective_counts.h"
#include "probe/tables/descriptors.h"
#include "probe/tables/lock_free.h"
#include "probe/tables/requests.h"
#include "tape/format/variables.h"

namespace ranktape::probe {
namespace {

constexpr size_t kRemembered = 2048;  // distinct groups, and keys of creations
constexpr size_t kSpilledComms = 4096;
constexpr size_t kKeptFreed = 32;  // entries of the tape that spilled communicators leave to those just freed

constinit Registry<tape::Comm> comms;
// Those that do not fit into the tape are kept in private memory, so that their traffic is still counted. The
// tape reports them as lost for only as long as they are there.
constinit Registry<tape::Comm> spilled_comms;
constinit bool has_comm_spill = false;
constinit uint64_t comm_changes = 0;
constinit Registry<tape::Lock> locks;

constinit KeyIndex creation_index;
constinit uint64_t* creations = nullptr;

constinit pthread_mutex_t group_mutex = PTHREAD_MUTEX_INITIALIZER;
constinit KeyIndex group_index;
constinit tape::Group* groups = nullptr;
constinit uint32_t ranges_used = 0;

void note_change() { __atomic_fetch_add(&comm_changes, 1, __ATOMIC_RELEASE); }

uint64_t comm_key(tape::CommKind kind, uint64_t handle) { return handle << 2 | static_cast<uint64_t>(kind); }

uint64_t lock_key(uint64_t window, int32_t target) { return mix(window, static_cast<uint64_t>(target)) | 1; }

tape::Comm* find_spilled(uint64_t key) {
  return tape::load(has_comm_spill) ? spilled_comms.find(key) : nullptr;
}

void release_spilled(uint64_t key) {
  if (find_spilled(key) == nullptr) return;
  spilled_comms.release(key);
  note_loss(tape::Loss::comms, -1);
}

tape::Comm* add_spilled(uint64_t key) {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    auto* entries = reserve<tape::Comm>(kSpilledComms);
    tape::store(has_comm_spill, entries != nullptr && spilled_comms.start({entries, kSpilledComms}));
  });
  note_loss(tape::Loss::comms);
  return has_comm_spill ? spilled_comms.add(key) : nullptr;
}

// The channels of the freed communicator that had the entry go with it.
void fill_entry(tape::Comm& entry, const tape::Comm& comm) {
  const uint64_t forgotten = entry.has_traffic != 0 ? entry.id : 0;
  publish(entry, comm);
  if (forgotten != 0) drop_channels(forgotten);
}

// Moves spilled communicators into the tape when that has room again. Another thread's call, or an outer one
// of this thread, would go on using the old entry.
void recall_spilled() {
  if (!has_comm_spill || spilled_comms.empty() || comms.room() <= kKeptFreed || recorder.concurrent ||
      this_thread.nested_calls != 0)
    return;
  spilled_comms.for_each([](uint64_t key, tape::Comm& spilled) {
    tape::Comm* entry = comms.room() > kKeptFreed ? comms.add(key) : nullptr;
    if (entry == nullptr) return;
    fill_entry(*entry, spilled);
    repoint_requests(&spilled, entry);
    spilled.has_traffic = 0;
    release_spilled(key);
  });
  forget_descriptors();
  note_change();
}

tape::Group store_ranges(std::span<const int32_t> ranks) {
  tape::Group group{ranges_used, 0, static_cast<uint32_t>(ranks.size())};
  for (size_t at = 0; at < ranks.size(); group.range_count++) {
    if (ranges_used + group.range_count == recorder.tape.ranges.size()) {
      note_loss(tape::Loss::groups);
      return {0, 0, group.size};
    }
    const int32_t stride = at + 1 < ranks.size() ? ranks[at + 1] - ranks[at] : 0;
    size_t count = 1;
    while (at + count < ranks.size() && ranks[at + count] - ranks[at + count - 1] == stride) count++;
    recorder.tape.ranges[ranges_used + group.range_count] = {static_cast<int32_t>(at),
                                                             static_cast<int32_t>(count), ranks[at], stride};
    at += count;
  }
  ranges_used += group.range_count;
  return group;
}

}  // namespace

constinit uint64_t locks_added = 0;

bool start_comms() {
  creations = reserve<uint64_t>(kRemembered);
  groups = reserve<tape::Group>(kRemembered);
  return creations != nullptr && groups != nullptr && comms.start(recorder.tape.comms) &&
         locks.start(recorder.tape.locks) && creation_index.start(kRemembered) &&
         group_index.start(kRemembered);
}

tape::Comm* find_comm(tape::CommKind kind, uint64_t handle) {
  const uint64_t key = comm_key(kind, handle);
  const uint64_t changes = tape::load(comm_changes);
  if (this_thread.comm_key != key || this_thread.comm_changes != changes) [[unlikely]] {
    this_thread.comm = comms.find(key);
    if (this_thread.comm == nullptr) this_thread.comm = find_spilled(key);
    this_thread.comm_key = key;
    this_thread.comm_changes = changes;
  }
  return this_thread.comm;
}

tape::Comm* comm_with_id(uint64_t id) {
  const auto found = std::ranges::find(recorder.tape.comms, id, &tape::Comm::id);
  return id != 0 && found != recorder.tape.comms.end() ? &*found : nullptr;
}

tape::Comm* add_comm(uint64_t handle, const tape::Comm& comm) {
  const uint64_t key = comm_key(comm.kind, handle);
  forget_descriptors_of(find_comm(comm.kind, handle));
  release_spilled(key);
  tape::Comm* entry = comms.add(key);
  if (entry == nullptr) entry = add_spilled(key);
  note_change();
  if (entry != nullptr) fill_entry(*entry, comm);
  return entry;
}

bool has_room_for_comm() { return !comms.full(); }

void give_handle(uint64_t placeholder, uint64_t handle) {
  const uint64_t from = comm_key(tape::CommKind::communicator, placeholder);
  const uint64_t to = comm_key(tape::CommKind::communicator, handle);
  forget_descriptors_of(find_comm(tape::CommKind::communicator, handle));
  release_spilled(to);
  comms.move(from, to);
  if (find_spilled(from) != nullptr) spilled_comms.move(from, to);
  note_change();
}

tape::Comm* free_comm(tape::CommKind kind, uint64_t handle) {
  recall_spilled();
  tape::Comm* entry = find_comm(kind, handle);
  forget_descriptors_of(entry);
  if (entry != nullptr) {
    entry->freed = now();
    release_collective_counts(*entry);
  }
  comms.release(comm_key(kind, handle));
  release_spilled(comm_key(kind, handle));
  note_change();
  return entry;
}

uint64_t count_creation(uint64_t key) {
  int32_t slot = creation_index.find(key | 1);
  if (slot == KeyIndex::kNone) slot = creation_index.insert(key | 1);
  return slot != KeyIndex::kNone ? __atomic_add_fetch(&creations[slot], 1, __ATOMIC_RELAXED) : 0;
}

Members add_group(std::span<const int32_t> ranks) {
  Members members{};
  for (const int32_t rank : ranks) {
    members.hash = mix(members.hash, static_cast<uint64_t>(rank) + 1);
    members.foreign = members.foreign || rank < 0;
  }
  const uint64_t key = members.hash | 1;
  const Locked locked(group_mutex);
  int32_t slot = group_index.find(key);
  members.group = slot != KeyIndex::kNone ? groups[slot] : store_ranges(ranks);
  if (slot == KeyIndex::kNone && (slot = group_index.insert(key)) != KeyIndex::kNone)
    groups[slot] = members.group;
  return members;
}

tape::Group add_run(int32_t first, int32_t count, int32_t stride) {
  const Locked locked(group_mutex);
  const tape::Group group{ranges_used, ranges_used < recorder.tape.ranges.size(),
                          static_cast<uint32_t>(count)};
  if (group.range_count != 0) recorder.tape.ranges[ranges_used++] = {0, count, first, stride};
  if (group.range_count == 0) note_loss(tape::Loss::groups);
  return group;
}

uint64_t enter_collective(tape::Comm& comm, tape::Collective collective, tape::DatatypeId datatype) {
  tape::CollectiveCount& count = count_of_collectives(comm, collective, datatype);
  collective.order = enter_collective(comm, collective, count);
  add_shape(count, collective);
  return collective.order;
}

uint64_t enter_collective(tape::Comm& comm, tape::Collective collective, tape::CollectiveCount& count) {
  collective.order = comm.entered + 1;
  add_collective(count, collective.order);
  comm.history[collective.order % comm.history.size()] = collective;
  tape::store(comm.entered, collective.order);
  return collective.order;
}

bool unenter_collective(tape::Comm& comm, uint64_t order, tape::DatatypeId datatype) {
  if (order == 0 || !claim(comm.entered, order, order - 1)) return false;
  const tape::Collective undone = std::exchange(comm.history[order % comm.history.size()], {});
  tape::CollectiveCount& count = count_of_collectives(comm, undone, datatype);
  add_collective(count, order, UINT64_MAX);
  add_shape(count, undone, UINT64_MAX);
  return true;
}

void keep_tally(tape::Comm& comm, tape::Tally tally) {
  const uint64_t order = tally.first = tally.last.order = comm.entered + 1;
  const auto facts = [](const tape::Tally& one) {
    return std::tie(one.last.site, one.last.call, one.last.root, one.sent, one.received, one.sent_weighted,
                    one.received_weighted);
  };
  for (tape::Tally& run : comm.tallies) {
    if (facts(run) != facts(tally) || (run.period != 0 && run.last.order + run.period != order)) continue;
    run.period = order - run.last.order;
    return tape::store(run.last.order, order);
  }
  publish(*std::ranges::min_element(comm.tallies, {}, [](const tape::Tally& one) { return one.last.order; }),
          tally);
}

tape::Lock* find_lock(uint64_t window, int32_t target) { return locks.find(lock_key(window, target)); }

void add_lock(const tape::Lock& lock) {
  tape::Lock* entry = locks.add(lock_key(lock.window, lock.target));
  if (entry == nullptr) return note_loss(tape::Loss::locks);
  publish(*entry, lock);
  __atomic_add_fetch(&locks_added, 1, __ATOMIC_RELEASE);
}

void remove_lock(uint64_t window, int32_t target) {
  if (tape::Lock* entry = find_lock(window, target); entry != nullptr) withdraw(*entry);
  locks.release(lock_key(window, target));
}

}  // namespace ranktape::probe
