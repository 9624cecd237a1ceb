#include "probe/tables/incidents.h"

#include "probe/tables/lock_free.h"
#include "probe/tables/transport.h"
#include "tape/format/variables.h"

namespace ranktape::probe {
namespace {

constexpr size_t kWays = 4;

// The keys and the lock for a set of kWays entries of the tape's table of accesses.
struct AccessSet {
  std::array<uint64_t, kWays> keys;
  uint32_t busy;
};

constinit KeyIndex incident_index;
constinit AccessSet* access_sets = nullptr;

// A negative displacement counts as the furthest of all.
uint64_t reach(const tape::Access& access, uint64_t unit) {
  const uint64_t first = access.address * unit + static_cast<uint64_t>(access.lead);
  return std::max(first, first + access.bytes);
}

}  // namespace

bool start_incidents() {
  access_sets = reserve<AccessSet>(recorder.tape.accesses.size() / kWays);
  return access_sets != nullptr && incident_index.start(recorder.tape.incidents.size());
}

[[gnu::noinline]] tape::Incident* note_incident(tape::Incident incident, std::string_view text,
                                                uint64_t variety) {
  const tape::Life life = begin_life(incident.caller);
  const uint64_t place = mix(life.site, incident.caller);
  const uint64_t key = mix(mix(place, static_cast<uint64_t>(incident.kind)), variety) | 1;
  if (const int32_t slot = incident_index.find(key); slot != KeyIndex::kNone) {
    tape::Incident& known = recorder.tape.incidents[static_cast<size_t>(slot)];
    known.latest = life.created;
    known.count++;
    return nullptr;
  }
  const int32_t slot = incident_index.insert(key);
  if (slot == KeyIndex::kNone) {
    note_loss(tape::Loss::incidents);
    return nullptr;
  }
  incident.time = incident.latest = life.created;
  incident.count = 1;
  incident.site = life.site;
  incident.call = life.call;
  incident.tid = thread_id();
  incident.text = intern_text(text);
  tape::Incident& entry = recorder.tape.incidents[static_cast<size_t>(slot)];
  publish(entry, incident);
  return &entry;
}

[[gnu::noinline]] void keep_access(uint64_t key, const tape::Access& access, uint64_t unit) {
  const size_t index = (key >> 24) & (recorder.tape.accesses.size() / kWays - 1);
  AccessSet& set = access_sets[index];
  const bool is_shared = recorder.threaded;
  if (is_shared && !claim<uint32_t>(set.busy, 0, 1)) return;
  tape::Access* entries = &recorder.tape.accesses[index * kWays];
  size_t way = 0;
  for (size_t i = 1; i < kWays && set.keys[way] != key; i++)
    if (set.keys[i] == key || entries[i].time < entries[way].time) way = i;
  const bool is_short = set.keys[way] == key && (access.flags & tape::Access::kFurthest) != 0 &&
                        reach(access, unit) <= reach(entries[way], unit);
  set.keys[way] = key;
  if (!is_short) publish(entries[way], access);
  if ((access.flags & tape::Access::kFurthest) != 0) {
    this_thread.access_key = key;
    this_thread.access_reach = reach(entries[way], unit);
  }
  if (is_shared) tape::store(set.busy, 0);
}

void note_access(uint64_t key, const tape::Access& access, uint64_t unit) {
  if (key != this_thread.access_key || reach(access, unit) > this_thread.access_reach)
    keep_access(key, tape::Access(access), unit);
}

}  // namespace ranktape::probe
