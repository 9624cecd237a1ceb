// Ranks that wait for each other. Most of them only wait because of one, and this finds which.
#include <algorithm>
#include <set>

#include "diagnose/findings.h"
#include "job/activity.h"

namespace ranktape::diagnose {
namespace {

using Reasons = std::vector<Reason>;

bool is_direct(const Reason& reason) {
  return reason.need->want <= Want::receiver && reason.operation().peer >= 0;
}

template <typename Test>
Reasons only(const Reasons& reasons, Test test) {
  Reasons kept;
  std::copy_if(reasons.begin(), reasons.end(), std::back_inserter(kept), test);
  return kept;
}

// Ranks that wait for each other through messages with named peers alone.
std::vector<int32_t> message_cycle(const Reasons& direct) {
  std::map<int32_t, Node> nodes;
  for (const Reason& reason : direct) nodes.try_emplace(reason.rank().rank, nodes.size());
  std::vector<int32_t> ranks(nodes.size());
  for (const auto& [rank, node] : nodes) ranks[node] = rank;
  Edges edges(nodes.size());
  for (const Reason& reason : direct)
    if (const auto peer = nodes.find(reason.operation().peer); peer != nodes.end())
      edges[nodes[reason.rank().rank]].push_back(peer->second);
  for (const std::vector<Node>& component : sink_components(edges)) {
    if (edges[component[0]].empty()) continue;
    std::vector<int32_t> cycle;
    cycle.reserve(component.size());
    for (const Node node : component) cycle.push_back(ranks[node]);
    return cycle;
  }
  return {};
}

std::string advice_for(const Reasons& cycle) {
  const auto all_want = [&](Want want) {
    return std::all_of(cycle.begin(), cycle.end(),
                       [&](const Reason& reason) { return reason.need->want == want; });
  };
  if (is_epoch(cycle[0].operation()))
    return "Compare the groups that these ranks give to MPI_Win_post and MPI_Win_start, and the number of "
           "their epochs.";
  if (all_want(Want::receiver))
    return "A send may block until its receive is posted, and large ones do. Post the receives first with "
           "MPI_Irecv, or use MPI_Sendrecv.";
  if (all_want(Want::message))
    return "Each of these ranks receives before it sends. Let one send first, or use MPI_Sendrecv or "
           "MPI_Irecv.";
  if (cycle[0].need->want == Want::receiver)
    return fmt::format(
        "Check that rank {} posts a receive for this message, with its tag and communicator, before it "
        "waits.",
        cycle[0].operation().peer);
  return "Put these calls in an order that all ranks share, or make one of them nonblocking.";
}

Finding deadlock(const Scene& scene, const Reasons& cycle, std::vector<int32_t> culprits) {
  Finding finding{.kind = job::Kind::deadlock, .advice = advice_for(cycle)};
  std::vector<std::string> chain;
  for (const Reason& reason : cycle) {
    culprits.push_back(reason.rank().rank);
    add_places(finding, scene, reason);
    if (chain.size() >= kMostLines) continue;
    chain.push_back(std::to_string(reason.rank().rank));
    finding.evidence.push_back(reason_text(scene, reason));
    add_thread_evidence(finding, scene, reason.rank());
  }
  if (cycle.size() > kMostLines) {
    chain.emplace_back("...");
    finding.evidence.push_back(
        fmt::format("and so on, through {} more", counted(cycle.size() - kMostLines, "rank")));
  }
  finding.culprits = *make_set(std::move(culprits));
  const Reason& first = cycle[0];
  if (cycle.size() == 1) {
    finding.summary =
        fmt::format("Rank {} {} for itself.", first.rank().rank, waited_text(scene, *first.wait));
    return finding;
  }
  finding.summary =
      fmt::format("{} wait for each other: {} -> {}. Rank {} {} for rank {}, which {}.",
                  capitalized(ranks_text(finding.culprits)), fmt::join(chain, " -> "), chain[0], chain[0],
                  waited_text(scene, *first.wait), chain[1], doing_text(scene, cycle[1].rank().rank));
  return finding;
}

// Whether the peer has gone on to a collective, or to MPI_Finalize, that lacks this very rank.
bool has_peer_gone_on(const Blame& blame, const Reason& reason) {
  const Reasons& theirs = blame.reasons(reason.operation().peer);
  return std::any_of(theirs.begin(), theirs.end(), [&](const Reason& other) {
    return other.need->want == Want::members && contains(other.need->blamed, reason.rank().rank);
  });
}

}  // namespace

Finding explain_cycle(Scene& scene, const Blame& blame, const std::vector<int32_t>& ranks) {
  Reasons all;
  for (const int32_t rank : ranks)
    all.insert(all.end(), blame.reasons(rank).begin(), blame.reasons(rank).end());
  std::stable_sort(all.begin(), all.end(), [](const Reason& a, const Reason& b) {
    return a.rank().time_of(a.operation().since) < b.rank().time_of(b.operation().since);
  });
  const auto wanting = [](Want want) {
    return [want](const Reason& reason) { return reason.need->want == want; };
  };
  if (const Reasons locks = only(all, wanting(Want::lock)); !locks.empty()) return lock_held(scene, locks);
  const Reasons collectives = only(all, wanting(Want::members));
  if (collectives.size() == all.size()) {
    if (std::optional<Finding> finding = changed_communicator(scene, collectives)) return *finding;
    std::set<uint64_t> comms;
    for (const Reason& reason : all) comms.insert(reason.operation().comm);
    // With a communicator for each rank there is no odd one out, but a cycle.
    if (comms.size() <= 2 || comms.size() < ranks.size()) return communicator_mismatch(scene, collectives);
    return deadlock(scene, blame.cycle_through(all[0]), {});
  }
  const Reasons epochs = only(all, [](const Reason& one) { return is_epoch(one.operation()); });
  if (!epochs.empty()) return deadlock(scene, blame.cycle_through(epochs[0]), {});

  const Reasons direct = only(all, is_direct);
  const auto is_near_miss = [&](const Reason& reason) {
    return reason.need->want == Want::message && has_near_miss(scene, reason);
  };
  if (const std::vector<int32_t> cycle = message_cycle(direct); !cycle.empty()) {
    const RankSet members = make_set(cycle);
    Reasons within = only(direct, [&](const Reason& one) {
      return contains(members, one.rank().rank) && contains(members, one.operation().peer);
    });
    if (const Reasons misses = only(within, is_near_miss); !misses.empty() && cycle.size() <= 2)
      return unmatched_message(scene, misses[0]);
    // A longer cycle has near misses by chance, so it takes one that stands out.
    const Reasons strays =
        only(within, [&](const Reason& one) { return is_near_miss(one) && has_stray_message(scene, one); });
    if (strays.size() == 1) return unmatched_message(scene, strays[0]);
    std::stable_sort(within.begin(), within.end(),
                     [](const Reason& a, const Reason& b) { return a.rank().rank < b.rank().rank; });
    return deadlock(scene, blame.cycle_through(within[0]), cycle);
  }

  const Reasons left_behind =
      only(direct, [&](const Reason& reason) { return has_peer_gone_on(blame, reason); });
  for (const Reasons& receives : {only(left_behind, is_near_miss), only(left_behind, wanting(Want::message))})
    if (!receives.empty()) return unmatched_message(scene, receives[0]);
  const Reasons wildcards =
      only(all, [](const Reason& one) { return one.need->want == Want::message && !is_direct(one); });
  if (const Reasons misses = only(wildcards, is_near_miss); !misses.empty())
    return unmatched_message(scene, misses[0]);
  if (!left_behind.empty()) return deadlock(scene, blame.cycle_through(left_behind[0]), {});
  if (!wildcards.empty()) return unmatched_message(scene, wildcards[0]);
  return deadlock(scene, blame.cycle_through(direct.empty() ? all[0] : direct[0]), {});
}

Finding thread_deadlock(const Scene& scene, const job::Rank& rank) {
  Finding finding{
      .kind = job::Kind::deadlock,
      .culprits = {rank.rank},
      .advice = "Take these mutexes in one order in all threads, and hold none while joining a thread."};
  std::vector<int32_t> tids;
  for (const tape::ThreadView* thread : thread_cycle(rank)) tids.push_back(thread->tid);
  finding.summary = fmt::format("The threads of rank {} wait for each other, outside MPI: {} -> {}.",
                                rank.rank, fmt::join(tids, " -> "), tids[0]);
  add_thread_evidence(finding, scene, rank);
  add_place_of_rank(finding, scene, rank.rank);
  return finding;
}

}  // namespace ranktape::diagnose
