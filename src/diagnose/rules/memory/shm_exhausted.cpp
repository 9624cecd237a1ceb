// shm-exhausted: shared memory found no room, when it was made or when a page of it was first touched.
#include <csignal>

#include "diagnose/symptom.h"
#include "job/model/addresses.h"

namespace ranktape::diagnose {
namespace {

Explanation no_room(const Symptom& symptom, const job::Incident* failure, const tape::FileSystem* system,
                    const job::Segment* segment) {
  std::map<uint64_t, uint64_t> sizes;
  for (const job::Rank& rank : symptom.world.ranks)
    if (rank.shares_host_with(symptom.rank))
      for (const job::Segment& one : symptom.world.details(rank).segments)
        if (one.life.ended == 0 && one.kind == tape::SegmentKind::file)
          sizes[one.identity] = std::max(sizes[one.identity], one.bytes);
  ShmExhausted facts{&symptom.rank, failure, system, segment, sizes.size(), 0};
  for (const auto& [identity, bytes] : sizes) facts.bytes_on_host += bytes;
  return Explanation{.facts = facts, .culprits = {symptom.rank.rank}, .blame = job::Blame::environment}
      .rests_on_record(true);
}

}  // namespace

std::optional<Explanation> ShmExhausted::behind(const Symptom& symptom) {
  const job::Job& job = symptom.world.job;
  for (const job::Incident* incident : symptom.incidents<job::Exhaustion>()) {
    const job::Exhaustion& lack = *incident->as<job::Exhaustion>();
    if (lack.limit != tape::Limit::space) continue;
    const std::string_view subject = job.text(symptom.rank, lack.subject);
    const bool is_elsewhere = subject.starts_with('/') && !subject.starts_with("/dev/shm");
    return no_room(symptom, incident, is_elsewhere ? nullptr : &job.details(symptom.rank).shared_memory,
                   nullptr);
  }
  if (!symptom.is_fault || symptom.end.signal != SIGBUS) return std::nullopt;
  constexpr uint64_t kNextToNothing = 64 << 10;
  const tape::FileSystem& system = job.details(symptom.rank).fault_file.system;
  const job::Whereabouts at = job::locate(job, symptom.rank, symptom.address);
  const bool is_shared = at.mapping != nullptr && at.mapping->permissions.ends_with('s') &&
                         (at.segment != nullptr || system.type == "tmpfs");
  if (!is_shared || system.bytes == 0 || system.free_bytes > kNextToNothing) return std::nullopt;
  return no_room(symptom, nullptr, &system, at.segment);
}

}  // namespace ranktape::diagnose
