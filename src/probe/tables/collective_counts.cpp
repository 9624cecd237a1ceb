#include "probe/tables/collective_counts.h"

#include "probe/tables/lock_free.h"

namespace ranktape::probe {
namespace {

using tape::CollectiveCount;

constexpr size_t kShapesPerPath = 16;

constinit Registry<CollectiveCount> collective_counts;
constinit CollectiveCount unrecorded_count{};

uint64_t path_key(const CollectiveCount& one) {
  const uint64_t fixed =
      static_cast<uint64_t>(one.call) | uint64_t{one.datatype} << 16 | uint64_t{one.reduction} << 32;
  return mix(one.comm + fixed, one.site) | 1;
}

uint64_t count_key(const CollectiveCount& one) {
  return one.is_mixed != 0 ? path_key(one) : mix(path_key(one), tape::shape_of(one.root, one.bytes)) | 1;
}

// Half of the table is left to the paths' first entries.
bool may_add_shape(const CollectiveCount& wanted) {
  const auto shapes = static_cast<size_t>(std::ranges::count_if(
      recorder.tape.collective_counts,
      [&](const CollectiveCount& one) { return one.site == wanted.site && one.comm == wanted.comm; }));
  return shapes == 0 || (shapes < kShapesPerPath && !collective_counts.half_full());
}

}  // namespace

bool start_collective_counts() { return collective_counts.start(recorder.tape.collective_counts); }

CollectiveCount& count_of_collectives(const tape::Comm& comm, const tape::Collective& collective,
                                      tape::DatatypeId datatype) {
  if (comm.members.size + comm.remote.size < 2) return unrecorded_count;
  CollectiveCount wanted{.comm = comm.id,
                         .site = collective.site,
                         .first = comm.entered + 1,
                         .root = collective.root,
                         .call = collective.call,
                         .datatype = datatype,
                         .bytes = collective.bytes,
                         .reduction = collective.reduction};
  if (CollectiveCount* known = collective_counts.find(count_key(wanted))) return *known;
  if (CollectiveCount* mixed = collective_counts.find(path_key(wanted))) return *mixed;
  if (collective_counts.full()) return unrecorded_count;
  wanted.is_mixed = !may_add_shape(wanted);
  CollectiveCount* added = collective_counts.add(count_key(wanted));
  if (added == nullptr) return unrecorded_count;
  publish(*added, wanted);
  return *added;
}

void add_shape(CollectiveCount& entry, const tape::Collective& collective, uint64_t times) {
  if (entry.is_mixed == 0) return;
  const uint64_t shape = tape::shape_of(collective.root, collective.bytes) * times;
  entry.shape_sum += shape;
  entry.placed_shape_sum += shape * collective.order;
}

void release_collective_counts(const tape::Comm& comm) {
  if (comm.entered == 0) return;
  for (const CollectiveCount& one : recorder.tape.collective_counts)
    if (one.comm == comm.id) collective_counts.release(count_key(one));
}

}  // namespace ranktape::probe
