#include "diagnose/joins/far_messages.h"

#include <algorithm>

#include "base/units.h"

namespace ranktape::diagnose {
namespace {

using tape::Call;

// One process's view of the communicator. A spawned rank has none until it has used it.
struct CommView {
  const job::Rank* rank = nullptr;
  const job::Comm* comm = nullptr;
};

bool is_spawned(const job::Comm& comm) {
  return comm.call == Call::MPI_Comm_spawn || comm.call == Call::MPI_Comm_spawn_multiple;
}

bool are_mirrored(const job::Comm& one, const job::Comm& other) {
  return other.spans_worlds &&
         (one.remote.size == 0
              ? other.remote.size == 0 && other.members.size == one.members.size
              : other.remote.size == one.members.size && other.members.size == one.remote.size);
}

// The last world of that size to start before the call returned.
const job::World* world_spawned_by(const job::Job& job, const CommView& parent) {
  for (auto world = job.worlds.rbegin(); world != job.worlds.rend() && world->index > parent.rank->world;
       ++world)
    if (world->size == static_cast<int32_t>(parent.comm->remote.size) && !world->ranks.empty() &&
        !world->is_nested() && world->ranks[0].started < parent.comm->created)
      return &*world;
  return nullptr;
}

bool are_one(const job::Job& job, const CommView& own, const CommView& other) {
  if (!are_mirrored(*own.comm, *other.comm)) return false;
  if (own.comm->call == Call::none) {
    const job::World* child = is_spawned(*other.comm) ? world_spawned_by(job, other) : nullptr;
    return child != nullptr && child->index == own.rank->world;
  }
  const auto [first, last] = std::minmax(own.comm->created, other.comm->created);
  const bool are_alike = own.comm->call == Call::MPI_Comm_accept ? other.comm->call == Call::MPI_Comm_connect
                         : own.comm->call == Call::MPI_Comm_connect
                             ? other.comm->call == Call::MPI_Comm_accept
                             : other.comm->call == own.comm->call;
  return are_alike && last - first < kSecond;
}

int32_t position_in(const CommView& side) {
  const std::vector<int32_t> members = side.comm->members.members();
  return static_cast<int32_t>(std::ranges::find(members, side.rank->rank) - members.begin());
}

// Empty unless exactly one fits.
CommView far_side(const job::Job& job, const CommView& own, int32_t position) {
  if (is_spawned(*own.comm)) {
    const job::World* world = world_spawned_by(job, own);
    const job::Rank* child = world != nullptr ? world->find(position) : nullptr;
    if (child == nullptr) return {};
    const auto parent = std::ranges::find_if(child->comms, [&](const job::Comm& one) {
      return one.call == Call::none && are_mirrored(*own.comm, one);
    });
    return {child, parent != child->comms.end() ? &*parent : nullptr};
  }
  std::vector<CommView> found;
  for (const job::World& world : job.worlds)
    for (const job::Rank& rank : world.index != own.rank->world ? world.ranks : std::span<const job::Rank>())
      for (const job::Comm& comm : rank.comms)
        if (are_one(job, own, {&rank, &comm}) && position_in({&rank, &comm}) == position)
          found.push_back({&rank, &comm});
  return found.size() == 1 ? found[0] : CommView{};
}

bool fits(int32_t pattern, int32_t tag) { return pattern == tag || (pattern == tape::kAnyTag && tag >= 0); }

uint64_t received_by(const CommView& side, int32_t source, int32_t tag) {
  for (const job::Channel& one : side.rank->far_channels)
    if (one.comm == side.comm->id && one.peer == source && one.tag == tag) return one.received;
  return 0;
}

bool has_exact_counts(const CommView& side) {
  return side.rank->losses.none() && !side.comm->is_partly_recorded &&
         std::ranges::none_of(side.rank->far_channels, [&](const job::Channel& one) {
           return one.comm == side.comm->id && one.tag == tape::kOtherTags;
         });
}

}  // namespace

std::optional<FarMessage> far_message_of(const job::Job& job, const job::Rank& rank,
                                         const job::Operation& operation) {
  const CommView own{&rank, rank.comm(operation.comm)};
  if (own.comm == nullptr || !own.comm->spans_worlds || !operation.is_message()) return std::nullopt;
  const int32_t peer =
      operation.peer == tape::kAnyPeer && own.comm->remote.size == 1 ? tape::far_peer(0) : operation.peer;
  const CommView far =
      peer <= tape::kFirstFarPeer ? far_side(job, own, tape::position_of_far_peer(peer)) : CommView{};
  if (far.rank == nullptr) return std::nullopt;
  FarMessage message{far.rank, false};
  if (far.comm == nullptr) return message;
  if (!has_exact_counts(own) || !has_exact_counts(far)) return FarMessage{far.rank};
  const int32_t self = tape::far_peer(position_in(own));
  if (operation.is_send()) {
    message.is_matched = received_by(far, self, operation.tag) >= operation.message_number ||
                         std::ranges::any_of(far.rank->operations, [&](const job::Operation& one) {
                           return one.action == tape::Action::receive && one.comm == far.comm->id &&
                                  (one.peer == self || one.peer == tape::kAnyPeer) &&
                                  fits(one.tag, operation.tag);
                         });
    return message;
  }
  for (const job::Channel& one : far.rank->far_channels) {
    if (one.comm != far.comm->id || one.peer != self || one.sent <= received_by(own, peer, one.tag)) continue;
    if (fits(operation.tag, one.tag)) return FarMessage{far.rank, true};
    message.stray = &one;
  }
  return message;
}

}  // namespace ranktape::diagnose
