#include "diagnose/waits.h"

#include <algorithm>

#include "diagnose/verbs.h"
#include "job/activity.h"

namespace ranktape::diagnose {
namespace {

using tape::Action;
using tape::Operation;
using tape::Role;

// Moving more than this may take seconds, so nothing is proven about such a collective.
constexpr uint64_t kLargeTransfer = uint64_t{64} << 20;

bool is_sure(const tape::Comm* comm) { return comm != nullptr && comm->flags == 0; }

class Builder {
 public:
  explicit Builder(Scene& scene) : scene_(scene) {
    std::vector<int32_t> uninitialized = scene.world.missing();
    std::vector<int32_t> unfinalized = uninitialized;
    std::vector<int32_t> held_up;
    for (const job::Rank& rank : scene.world.ranks) {
      const tape::Process& process = rank.tape.process;
      if (process.phase == tape::Phase::started) uninitialized.push_back(rank.rank);
      if (process.phase < tape::Phase::finalizing) unfinalized.push_back(rank.rank);
      if (rank.is_stopped() || !unanswered_closes(scene, rank).empty()) held_up.push_back(rank.rank);
      for (const tape::Comm& comm : rank.tape.comms)
        if (!is_sure(&comm)) unsure_.push_back(comm.id);
    }
    std::sort(unsure_.begin(), unsure_.end());
    uninitialized_ = make_set(std::move(uninitialized));
    unfinalized_ = make_set(std::move(unfinalized));
    held_up_ = make_set(std::move(held_up));
  }

  Wait wait_of(const job::Rank& rank, const tape::Thread& thread, bool polls) {
    const Role role = tape::role(thread.call.call);
    Wait wait{&rank, &thread, polls, polls || role == Role::wait_any, {}};
    if (role == Role::init) {
      wait.needs.push_back(gathering(thread.call, uninitialized_, false));
    } else if (role == Role::finalize) {
      const RankSet silent = unfinalized_->empty() ? make_set(unanswered_closes(scene_, rank)) : nullptr;
      wait.needs.push_back(silent && !silent->empty() ? Need{Want::target, thread.call, silent}
                                                      : gathering(thread.call, unfinalized_,
                                                                  rank.tape.process.finalize_callbacks == 0));
    } else if (role > Role::rma && role <= Role::expose_test) {
      add_one_sided_needs(scene_, rank, thread.call, wait.needs);
    } else if ((tape::layer_of(thread.call.call)) == tape::Layer::verbs) {
      std::optional<Need> need = need_of_completion(scene_, rank, thread);
      if (!need) return wait;
      wait.needs.push_back(std::move(*need));
    } else if (role >= Role::memory_wait) {
      wait.needs.push_back(need_below_mpi(scene_, rank, thread));
    } else if (thread.call.call == tape::Call::MPI_Buffer_detach) {
      add_undelivered(rank, thread.call, wait.needs);
    } else {
      for (const Operation* operation : job::awaited(rank, thread)) add_needs(rank, *operation, wait.needs);
    }
    if (wait.needs.empty() || thread.unknown_requests != 0)
      wait.needs.push_back({Want::unknown, thread.call});
    // What has completed would have ended these waits.
    if (wait.any || wait.needs.size() == 1)
      for (Need& need : wait.needs) need.maybe_done = false;
    return wait;
  }

 private:
  Need gathering(const Operation& operation, const RankSet& missing, bool is_certain) const {
    if (missing->empty()) return {Want::progress, operation, held_up_};
    return {Want::members, operation, missing, is_certain ? missing : nullptr};
  }

  bool is_sure_everywhere(const tape::Comm* comm) const {
    return comm != nullptr && !std::binary_search(unsure_.begin(), unsure_.end(), comm->id);
  }

  bool is_rank(int32_t peer) const { return peer >= 0 && peer < scene_.world.size; }

  // Which messages went through the buffer is not recorded, so any that nobody receives may be the one.
  void add_undelivered(const job::Rank& rank, Operation operation, std::vector<Need>& needs) const {
    operation.action = Action::buffered_send;
    for (const tape::Channel& channel : rank.tape.channels) {
      if (channel.tag < 0 || !is_rank(channel.peer) ||
          scene_.matching.flow(channel.peer, {channel.comm, rank.rank, channel.tag}).unclaimed() == 0)
        continue;
      operation.comm = channel.comm;
      operation.peer = channel.peer;
      operation.tag = channel.tag;
      operation.bytes = channel.send_bytes;
      needs.push_back({Want::receiver, operation, make_set({channel.peer})});
    }
  }

  void add_needs(const job::Rank& rank, const Operation& operation, std::vector<Need>& needs) {
    const tape::Comm* comm = rank.comm(operation.comm);
    if (tape::role(operation.call) == Role::rma) return add_one_sided_needs(scene_, rank, operation, needs);
    if (operation.action == Action::buffered_send ||
        (operation.action < Action::transfer && operation.peer == tape::kNoPeer))
      return;
    if (comm == nullptr || (comm->flags & tape::Comm::kNameless) != 0 ||
        operation.action == Action::transfer) {
      needs.push_back({Want::unknown, operation});
    } else {
      needs.push_back(operation.action == Action::collective ? collective_need(rank, *comm, operation)
                                                             : message_need(rank, *comm, operation));
    }
  }

  Need message_need(const job::Rank& rank, const tape::Comm& comm, const Operation& operation) {
    const bool receives = operation.action >= Action::receive;
    const bool from_any =
        receives && operation.peer == tape::kAnyPeer && (comm.flags & tape::Comm::kForeign) == 0;
    if (!from_any && !is_rank(operation.peer)) return {Want::unknown, operation};
    const Match match =
        receives ? scene_.matching.of_receive(operation) : scene_.matching.of_send(rank, operation);
    if (match.found) {
      const job::Rank* peer = scene_.world.find(match.peer);
      const bool is_away = peer != nullptr && (peer->is_stopped() || job::state_of(*peer) == "outside");
      return {Want::progress, operation, is_away ? make_set({match.peer}) : nullptr};
    }
    const RankSet peers = from_any ? scene_.collectives.sources(rank, comm) : make_set({operation.peer});
    const bool is_certain =
        match.certain && is_sure_everywhere(&comm) && (operation.flags & Operation::kCancelled) == 0;
    return {receives ? Want::message : Want::receiver, operation, peers, is_certain ? peers : nullptr, true,
            operation.action == Action::send};
  }

  Need collective_need(const job::Rank& rank, const tape::Comm& comm, const Operation& operation) {
    const RankSet members = scene_.collectives.members(rank, comm);
    if (members->size() < 2) return {Want::unknown, operation};
    const Attendance& attendance = scene_.collectives.attendance(rank, comm, operation.order);
    const Mismatch* mismatch = scene_.collectives.mismatch(rank, comm, operation.order);
    if (mismatch == nullptr && attendance.missing->empty())
      return {Want::progress, operation, attendance.not_helping};
    Need need{mismatch != nullptr ? Want::agreement : Want::members, operation, attendance.missing};
    need.mismatch = mismatch;
    const Role role = tape::role(operation.call);
    const bool moves_data = operation.bytes != 0 && comm.remote.size == 0;
    const bool needs_root = role == Role::from_root && contains(attendance.missing, operation.peer);
    const bool needs_all = role == Role::all_to_all || role == Role::create_group ||
                           (role == Role::to_root && operation.peer == rank.rank);
    if (needs_root) need.blamed = make_set({operation.peer});
    if (!attendance.certain || !is_sure_everywhere(&comm)) return need;
    if (moves_data && (needs_root || needs_all) && !attendance.missing->empty()) {
      need.releasers = need.blamed;
    } else if (role != Role::open_ended && (operation.flags & Operation::kUserReduction) == 0 &&
               (operation.bytes == tape::kNoSize || operation.bytes <= kLargeTransfer) &&
               (mismatch == nullptr || mismatch->most_bytes <= kLargeTransfer)) {
      // The library chooses whom it waits for, so any member may be the one.
      need.releasers = members;
      need.any = need.maybe_done = true;
    }
    return need;
  }

  Scene& scene_;
  RankSet uninitialized_;
  RankSet unfinalized_;
  RankSet held_up_;  // stopped, or unable to close an endpoint
  std::vector<uint64_t> unsure_;
};

}  // namespace

Scene::Scene(const job::Job& whole, const job::World& part)
    : job(whole), world(part), peers(whole), writes(part), matching(part), collectives(part) {
  Builder builder(*this);
  for (const job::Rank& rank : world.ranks) {
    if (rank.is_stopped() || rank.is_old || job::quiet_ns(rank) < job::kSettled) continue;
    for (const tape::Thread& thread : rank.tape.threads) {
      // A rank that has finalized will send as little as one that is still about it.
      const bool is_over =
          thread.call.call == tape::Call::MPI_Finalize && rank.tape.process.phase == tape::Phase::finalized;
      const bool polls = job::is_polling(rank, thread);
      if (!polls && !is_over && !job::is_blocked(thread)) continue;
      if (Wait wait = builder.wait_of(rank, thread, polls); !wait.needs.empty())
        waits[rank.rank].push_back(std::move(wait));
    }
  }
}

const job::Rank* Scene::rank_of_worker(uint64_t uuid) const {
  const job::Rank* rank = peers.of_worker(uuid);
  return rank != nullptr && rank->world == world.index ? rank : nullptr;
}

std::span<const Wait> Scene::waits_of(int32_t rank) const {
  const auto found = waits.find(rank);
  return found != waits.end() ? std::span(found->second) : std::span<const Wait>();
}

}  // namespace ranktape::diagnose
