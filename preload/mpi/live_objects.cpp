#include "preload/mpi/live_objects.h"

#include "probe/tables/lock_free.h"
#include "probe/tables/object_counts.h"

namespace ranktape::preload {
namespace {

constexpr size_t kObjectSlots = 16 << 10;

// The references to an object that one site has got. Libraries give out the same group again and again.
struct Ownership {
  tape::ObjectCount* count;
  uint64_t latest;  // in objects made
  uint64_t references;
};

constinit pthread_mutex_t object_mutex = PTHREAD_MUTEX_INITIALIZER;
constinit probe::KeyIndex object_index;
constinit Ownership* ownerships = nullptr;
constinit uint64_t objects_made = 0;

Ownership* latest_ownership(Word handle) {
  Ownership* latest = nullptr;
  object_index.find_if(handle, [&](int32_t slot) {
    if (latest == nullptr || ownerships[slot].latest > latest->latest) latest = &ownerships[slot];
    return false;
  });
  return latest;
}

}  // namespace

void add_live_object(Word handle, const tape::ObjectCount& first) {
  const probe::Locked locked(object_mutex);
  if (ownerships == nullptr && object_index.start(kObjectSlots))
    ownerships = probe::reserve<Ownership>(kObjectSlots);
  tape::ObjectCount* count = ownerships != nullptr ? probe::count_of_objects(first) : nullptr;
  if (count == nullptr) return;
  int32_t slot = object_index.find_if(handle, [&](int32_t one) { return ownerships[one].count == count; });
  if (slot == probe::KeyIndex::kNone && (slot = object_index.insert(handle)) == probe::KeyIndex::kNone)
    return;
  ownerships[slot] = {count, ++objects_made, ownerships[slot].references + 1};
  count->made++;
}

// Of several references, the latest is the one that is given back.
void remove_live_object(Word handle) {
  const probe::Locked locked(object_mutex);
  Ownership* latest = latest_ownership(handle);
  if (latest == nullptr) return;
  latest->count->freed++;
  if (--latest->references == 0) object_index.erase(static_cast<int32_t>(latest - ownerships));
}

uint64_t site_of_live_object(Word handle) {
  const probe::Locked locked(object_mutex);
  const Ownership* latest = latest_ownership(handle);
  return latest != nullptr ? latest->count->site : 0;
}

}  // namespace ranktape::preload
