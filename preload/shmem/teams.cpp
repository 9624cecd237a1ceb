#include "preload/shmem/teams.h"

#include <pthread.h>

#include "probe/core/next_function.h"
#include "probe/tables/comms.h"
#include "probe/tables/lock_free.h"

namespace ranktape::preload {
namespace {

constexpr size_t kMostTeamContexts = 4096;

constinit probe::Registry<tape::Group> team_contexts;
constinit bool has_team_contexts = false;

struct Numbering {
  int32_t own_pe;
  int32_t pes;
};

Numbering numbering() {
  const tape::Process& process = *probe::recorder.tape.process;
  return process.mpi_size > 0 ? Numbering{process.mpi_rank, process.mpi_size}
                              : Numbering{process.launcher_rank, process.launcher_size};
}

// -1 if this PE is not a member. Every set is one run of PEs.
int32_t own_position(int32_t first, int32_t stride, int32_t size) {
  const int32_t distance = numbering().own_pe - first;
  return distance >= 0 && distance % stride == 0 && distance / stride < size ? distance / stride : -1;
}

const tape::Range& run_of(const tape::Comm& set) {
  return probe::recorder.tape.ranges[set.members.first_range];
}

bool is_world_team(Word handle) {
  for (const void* variable : {RANKTAPE_SYMBOL("SHMEM_TEAM_WORLD"), RANKTAPE_SYMBOL("oshmem_team_world")})
    if (variable != nullptr && *static_cast<const Word*>(variable) == handle) return true;
  return false;
}

// Active sets are found by their ids, which never have this bit.
uint64_t key_of_team(Word handle) { return handle | uint64_t{1} << 62; }

}  // namespace

tape::Comm* active_set(int32_t first, int32_t log_stride, int32_t size) {
  const int32_t pes = numbering().pes;
  if (first < 0 || size < 1 || log_stride < 0 || log_stride > 30 ||
      first + (int64_t{size - 1} << log_stride) >= pes)
    return nullptr;
  const auto number = [](int32_t value) { return static_cast<uint64_t>(value); };
  const uint64_t id =
      size == pes ? tape::kAllPes : mix(number(first) << 32 | number(size), number(log_stride)) >> 2;
  if (tape::Comm* known = probe::find_comm(tape::CommKind::active_set, id); known != nullptr) return known;
  return probe::add_comm(id, {.id = id,
                              .created = probe::now(),
                              .members = probe::add_run(first, size, 1 << log_stride),
                              .kind = tape::CommKind::active_set});
}

tape::Comm* all_pes() {
  if (tape::Comm* known = probe::find_comm(tape::CommKind::active_set, tape::kAllPes); known != nullptr)
    return known;
  return active_set(0, 0, numbering().pes);
}

tape::Comm* find_team(Word handle) {
  if (handle == 0) return nullptr;
  tape::Comm* team =
      is_world_team(handle) ? all_pes() : probe::find_comm(tape::CommKind::active_set, key_of_team(handle));
  return team != nullptr && team->members.range_count == 1 ? team : nullptr;
}

void forget_team(Word handle) { probe::free_comm(tape::CommKind::active_set, key_of_team(handle)); }

void TeamSplit::add_strided(Word handle, int32_t start, int32_t stride, int32_t size, uint64_t axis) const {
  forget_team(handle);
  if (size == 1) stride = 1;
  const tape::Range& all = run_of(parent);
  if (start < 0 || stride < 1 || size < 1 || start + int64_t{size - 1} * stride >= all.count) return;
  const int32_t first = all.first + start * all.stride;
  if (own_position(first, stride * all.stride, size) < 0) return;
  probe::add_comm(key_of_team(handle),
                  {.id = mix(mix(parent.id, operation.order), 2 * static_cast<uint64_t>(first) + axis) >> 2,
                   .parent = parent.id,
                   .created = probe::now(),
                   .site = operation.site,
                   .members = probe::add_run(first, size, stride * all.stride),
                   .call = operation.call,
                   .kind = tape::CommKind::active_set});
}

void TeamSplit::add_grid(Word row, Word column, int32_t width) const {
  const tape::Range& all = run_of(parent);
  const int32_t own = own_position(all.first, all.stride, all.count);
  if (own < 0 || width < 1) return;
  width = std::min(width, all.count);
  const int32_t x = own % width;
  add_strided(row, own - x, 1, std::min(width, all.count - (own - x)));
  add_strided(column, x, width, (all.count - x + width - 1) / width, 1);
}

void add_team_context(Word context, const tape::Comm* team) {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    auto* groups = probe::reserve<tape::Group>(kMostTeamContexts);
    tape::store(has_team_contexts, groups != nullptr && team_contexts.start({groups, kMostTeamContexts}));
  });
  tape::Group* members = has_team_contexts ? team_contexts.add(context) : nullptr;
  if (members == nullptr) return probe::note_loss(tape::Loss::groups);
  *members = team != nullptr ? team->members : tape::Group{};
}

void add_plain_context(Word context) {
  if (tape::load(has_team_contexts)) team_contexts.release(context);
}

int32_t pe_in_job(Word context, int32_t pe) {
  const tape::Group* members = tape::load(has_team_contexts) ? team_contexts.find(context) : nullptr;
  if (pe < 0 || (members != nullptr && static_cast<uint32_t>(pe) >= members->size)) return tape::kForeignPeer;
  return members != nullptr ? probe::world_rank(*members, pe) : pe;
}

}  // namespace ranktape::preload
