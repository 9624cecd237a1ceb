// The tables that cover the whole run: collectives by their arguments, datatypes and objects.
#include "job/load/decode.h"

namespace ranktape::job {

std::vector<CollectiveCount> decode_collective_counts(const tape::Tape& tape) {
  std::vector<CollectiveCount> all;
  all.reserve(tape.collective_counts.size());
  for (const tape::CollectiveCount& one : tape.collective_counts) {
    const bool is_mixed = one.is_mixed != 0;
    const uint64_t shape = tape::shape_of(one.root, one.bytes);
    all.push_back({one.comm,
                   {one.first, one.site, one.bytes, one.root, one.call, one.reduction, 0, one.datatype},
                   one.count,
                   one.order_sum,
                   is_mixed,
                   is_mixed ? one.shape_sum : shape * one.count,
                   is_mixed ? one.placed_shape_sum : shape * one.order_sum});
  }
  return all;
}

void decode_use(const tape::Tape& tape, MpiUse& use) {
  const tape::Process& process = tape.process;
  if (process.tracks_use == 0) return;
  use.is_tracked = true;
  use.is_strict = process.is_strict != 0;
  use.has_all_typed_channels = process.lacks_typed_channels == 0;
  if (process.miscounts_requests == 0 && process.open_requests >= 0)
    use.open_requests = process.open_requests;
  use.signatures = tape.signatures;
  for (const tape::TypedChannel& one : tape.typed_channels)
    use.typed_channels.push_back({one.site, one.comm, one.order, one.bytes, one.peer, one.tag, one.call,
                                  one.datatype, one.is_send != 0});
  use.collectives = decode_collective_counts(tape);
  std::ranges::stable_sort(use.collectives, {}, &CollectiveCount::comm);
  for (const tape::ObjectCount& one : tape.object_counts) {
    const auto maker = static_cast<size_t>(one.maker);
    if (one.made > one.freed && maker < tape::kMakerNames.size() &&
        one.kind <= tape::ObjectKind::persistent_request)
      use.objects.push_back({one.site, maker != 0 ? tape::kMakerNames[maker] : tape::info(one.call).name,
                             one.kind, one.made - one.freed});
  }
}

}  // namespace ranktape::job
