#include "probe/tables/collective_counts.h"

#include "probe/tables/lock_free.h"

namespace ranktape::probe {
namespace {

constinit Registry<tape::CollectiveCount> collective_counts;
constinit uint64_t unrecorded_count = 0;

uint64_t count_key(uint64_t comm, uint64_t site, tape::Call call) {
  return mix(comm + static_cast<uint64_t>(call), site) | 1;
}

}  // namespace

bool start_collective_counts() { return collective_counts.start(recorder.tape.collective_counts); }

uint64_t& count_of_collectives(const tape::Comm& comm, const tape::Collective& collective) {
  if (comm.members.size + comm.remote.size < 2) return unrecorded_count;
  const uint64_t key = count_key(comm.id, collective.site, collective.call);
  if (tape::CollectiveCount* known = collective_counts.find(key)) return known->count;
  tape::CollectiveCount* added = collective_counts.add(key);
  if (added == nullptr) return unrecorded_count;
  publish(*added, {comm.id, collective.site, 0, comm.entered + 1, collective.root, collective.call});
  return added->count;
}

void release_collective_counts(const tape::Comm& comm) {
  if (comm.entered == 0) return;
  for (const tape::CollectiveCount& one : recorder.tape.collective_counts)
    if (one.comm == comm.id) collective_counts.release(count_key(one.comm, one.site, one.call));
}

}  // namespace ranktape::probe
