#include "probe/paths/call_paths.h"

#include <pthread.h>

#include <algorithm>

#include "probe/tables/lock_free.h"
#include "probe/tables/modules.h"
#include "tape/terms/sites.h"

namespace ranktape::probe {
namespace {

constexpr size_t kDeepestPath = 64;
constexpr size_t kPathBuckets = 1024;
constexpr size_t kMostKnownPaths = 16384;
constexpr size_t kMostReturnSlots = 8 * kMostKnownPaths;
// A path that more newer ones have pushed down in its bucket is learned again.
constexpr size_t kMostPathsTried = 64;

struct KnownPath {
  uint64_t address;
  uint64_t frame;
  CallPath path;
  const KnownPath* older;  // in its bucket
};

// Nothing here changes once it has been published, so only learning takes the lock.
struct PathMemory {
  std::array<const KnownPath*, kPathBuckets> buckets;
  size_t paths_used;
  size_t slots_used;
  size_t callers_used;
  std::array<KnownPath, kMostKnownPaths> paths;
  std::array<ReturnSlot, kMostReturnSlots> slots;
};

constinit PathMemory* path_memory = nullptr;
constinit pthread_mutex_t path_mutex = PTHREAD_MUTEX_INITIALIZER;
constinit KeyIndex caller_index;
constinit uint16_t* caller_numbers = nullptr;
constinit AddressRange program_code{};

uint64_t& paths_lost() { return recorder.tape.callers[0]; }

// Its index in the tape's table. Zero if there is no room.
uint64_t number_of_caller(uint64_t site) {
  if (const int32_t slot = caller_index.find(site); slot != KeyIndex::kNone) return caller_numbers[slot];
  const size_t number = path_memory->callers_used + 1;
  const int32_t slot = number < recorder.tape.callers.size() ? caller_index.insert(site) : KeyIndex::kNone;
  if (slot == KeyIndex::kNone) return 0;
  tape::store(recorder.tape.callers[number], site);
  caller_numbers[slot] = static_cast<uint16_t>(number);
  return path_memory->callers_used = number;
}

// Where a PMPI tool makes the call, the innermost slots are the tool's, up to that of `address`.
uint64_t site_with_path(uint64_t address, std::span<const ReturnSlot> slots,
                        std::span<const uint64_t> python_sites) {
  uint64_t caller = 0;
  bool is_lost = false;
  const auto descend = [&](uint64_t callee) {
    if (!is_lost) caller = number_of_caller(tape::site_below(caller, callee));
    is_lost = caller == 0;
  };
  std::for_each(python_sites.rbegin(), python_sites.rend(), descend);
  const auto own =
      std::ranges::find(slots, address, [](const ReturnSlot& slot) { return tape::address_of(slot.value); });
  for (auto slot = slots.end(); slot != slots.begin() && --slot != own;)
    descend(tape::address_of(slot->value));
  if (is_lost) paths_lost() = 1;
  return tape::site_below(caller, address);
}

// `room` has `count` slots, and space for their end. Python's frames take the place of the interpreter's,
// which change as it specializes the script's code. The slot that returns into it stays, to show that it
// still runs.
CallPath path_through(uint64_t address, ReturnSlot* room, size_t count, PathDepth depth) {
  const size_t native = first_in_interpreter({room, count});
  const std::optional<PythonPath> python = native < count ? learn_python_path(depth) : PythonPath();
  if (!python) paths_lost() = 1;
  count = std::min(count, native + 1);
  room[count] = {nullptr, reinterpret_cast<uint64_t>(python.value_or(PythonPath()).steps)};
  tape::store(path_memory->slots_used, path_memory->slots_used + count + 1);
  return {site_with_path(address, {room, native}, python.value_or(PythonPath()).sites), room};
}

bool has_room_for_path() {
  return tape::load(path_memory->paths_used) < kMostKnownPaths &&
         tape::load(path_memory->slots_used) + kDeepestPath < kMostReturnSlots;
}

[[gnu::noinline, gnu::cold]] CallPath learn_path(uint64_t address, uint64_t frame, PathDepth depth,
                                                 const KnownPath*& bucket) {
  const KeepErrno keep_errno;
  CallPath path{address, nullptr};
  scan_modules();
  const Locked locked(path_mutex);
  PathMemory& memory = *path_memory;
  if (has_room_for_path()) {
    const std::span<ReturnSlot> room = std::span(memory.slots).subspan(memory.slots_used, kDeepestPath);
    if (const size_t count = find_return_slots(frame, depth, room); count != 0)
      path = path_through(address, room.data(), count, depth);
    memory.paths[memory.paths_used] = {address, frame, path, bucket};
    tape::store(bucket, &memory.paths[memory.paths_used]);
    tape::store(memory.paths_used, memory.paths_used + 1);
  }
  return path;
}

[[gnu::noinline]] CallPath look_up_path(uint64_t address, uint64_t frame, PathDepth depth) {
  const KnownPath*& bucket =
      path_memory->buckets[((address + frame + hash_of_python_path(depth)) * 0x9e3779b97f4a7c15 >> 40) %
                           kPathBuckets];
  size_t tried = 0;
  for (const KnownPath* known = tape::load(bucket); known != nullptr && tried++ < kMostPathsTried;
       known = known->older)
    if (known->address == address && known->frame == frame && has_come_by(known->path.slots))
      return known->path;
  if (has_room_for_path()) return learn_path(address, frame, depth, bucket);
  paths_lost() = 1;
  return {address, nullptr};
}

}  // namespace

bool start_call_paths() {
  const size_t slots = 2 * std::bit_ceil(recorder.tape.callers.size());
  path_memory = reserve<PathMemory>(1);
  caller_numbers = reserve<uint16_t>(slots);
  program_code = program_range();
  return path_memory != nullptr && caller_numbers != nullptr && caller_index.start(slots) &&
         start_python_paths();
}

CallPath path_of_call(uint64_t site, uint64_t frame, PathDepth depth) {
  if (depth == PathDepth::to_program && program_code.contains(site)) return {site, nullptr};
  return look_up_path(site, frame, depth);
}

}  // namespace ranktape::probe
