// Joins queue pairs across ranks, and explains waits for their completions.
#include <fmt/format.h>

#include "diagnose/verbs.h"
#include "job/activity.h"
#include "job/words.h"

namespace ranktape::diagnose {
namespace {

using tape::Endpoint;

bool is_connected(const Endpoint& endpoint) {
  return endpoint.life.layer == tape::Layer::verbs && endpoint.life.ended == 0 && endpoint.peer_uuid != 0 &&
         endpoint.state < tape::QueueState::send_error;
}

bool lacks_receive(const Pair& pair) {
  return pair.theirs != nullptr && pair.endpoint->unanswered != 0 &&
         (pair.endpoint->flags & Endpoint::kReliable) != 0 &&
         (pair.theirs->flags & Endpoint::kSharedReceives) == 0 &&
         static_cast<int32_t>(pair.endpoint->sends - pair.theirs->receives) > 0;
}

std::vector<Pair> connections_of(const Scene& scene, const job::Rank& rank) {
  std::vector<Pair> pairs;
  for (const Endpoint& endpoint : rank.whole().tape.endpoints)
    if (is_connected(endpoint)) pairs.push_back(pair_of(scene, rank, &endpoint, endpoint.peer_uuid));
  return pairs;
}

std::string end_text(const job::Rank* rank, const Endpoint& endpoint, uint32_t number) {
  return fmt::format(
      "{}{}", endpoint.life.layer == tape::Layer::verbs ? fmt::format("QP {:#x} of ", number) : "",
      rank != nullptr ? fmt::format("rank {}", rank->rank) : "a process that was not recorded");
}

}  // namespace

Pair pair_of(const Scene& scene, const job::Rank& rank, const Endpoint* endpoint, uint64_t peer_uuid) {
  Pair pair{&rank, endpoint, scene.rank_of_worker(peer_uuid)};
  if (pair.peer != nullptr) {
    for (const Endpoint& one : pair.peer->whole().tape.endpoints)
      if (one.uuid == peer_uuid && (pair.theirs == nullptr || one.life.created > pair.theirs->life.created))
        pair.theirs = &one;
    return pair;
  }
  // A queue pair that was never connected has no address. Its number has to do, if no other has it.
  size_t matches = 0;
  Pair guess = pair;
  for (const job::Rank& other : scene.world.ranks) {
    for (const Endpoint& one :
         other.likeness.place == 0 ? std::span(other.tape.endpoints) : std::span<const Endpoint>()) {
      if (endpoint == nullptr || one.uuid != 0 || one.number == 0 || one.number != endpoint->peer_number)
        continue;
      guess = {&rank, endpoint, &other, &one};
      matches++;
    }
  }
  return matches == 1 ? guess : pair;
}

std::string pair_text(const Pair& pair) {
  if (pair.endpoint == nullptr)
    return fmt::format("an endpoint of rank {} that was not recorded", pair.rank->rank);
  return fmt::format("{}{} -> {} ({})",
                     pair.endpoint->life.layer == tape::Layer::verbs ? "" : "the endpoint ",
                     end_text(pair.rank, *pair.endpoint, pair.endpoint->number),
                     end_text(pair.peer, *pair.endpoint, pair.endpoint->peer_number),
                     pair.rank->text_at(pair.endpoint->lanes));
}

std::optional<Need> need_of_completion(const Scene& scene, const job::Rank& rank,
                                       const tape::Thread& thread) {
  const std::vector<Pair> pairs = connections_of(scene, rank);
  if (pairs.empty()) return std::nullopt;
  std::vector<int32_t> unready;
  std::vector<int32_t> away;
  for (const Pair& pair : pairs) {
    if (lacks_receive(pair)) unready.push_back(pair.peer->rank);
    const std::string_view state = pair.peer != nullptr ? job::state_of(*pair.peer) : "";
    if (state == "outside" || state == "stopped" || state == "finished") away.push_back(pair.peer->rank);
  }
  if (!unready.empty()) return Need{Want::target, thread.call, make_set(std::move(unready))};
  return Need{Want::unknown, thread.call, away.empty() ? nullptr : make_set(std::move(away))};
}

Finding send_without_receive(const Scene& scene, const Reason& waiter) {
  const job::Rank& rank = waiter.rank();
  const std::vector<Pair> pairs = connections_of(scene, rank);
  const Pair& pair = *std::find_if(pairs.begin(), pairs.end(), lacks_receive);
  const std::optional<job::Place> posted = job::place_of_site(scene.job, rank, pair.endpoint->post_site);
  Finding finding{.kind = job::Kind::unmatched_message, .culprits = *make_set({rank.rank, pair.peer->rank})};
  finding.summary =
      fmt::format("Rank {} {} for a send{} that finds no receive: rank {} has not posted one{}.", rank.rank,
                  waited_text(scene, *waiter.wait), job::at_text(posted), pair.peer->rank,
                  pair.peer != &rank ? ", and " + doing_text(scene, pair.peer->rank) : "");
  finding.evidence.push_back(fmt::format("{}: {} posted, against {}", pair_text(pair),
                                         counted(pair.endpoint->sends, "send"),
                                         counted(pair.theirs->receives, "receive")));
  finding.evidence.push_back(
      fmt::format("the oldest request without a completion was posted at {}",
                  job::moment_text(scene.job, rank.time_of(pair.endpoint->post_time))));
  if ((pair.endpoint->flags & Endpoint::kRetriesForever) != 0)
    finding.evidence.emplace_back("rnr_retry is 7, so the send is tried for ever, and gives no error");
  add_place(finding, posted);
  add_place_of_rank(finding, scene, pair.peer->rank);
  add_places(finding, scene, waiter);
  finding.advice = fmt::format(
      "Let rank {} post a receive before each send can arrive. With rnr_retry below 7, this would be an "
      "error and no hang.",
      pair.peer->rank);
  return finding;
}

}  // namespace ranktape::diagnose
