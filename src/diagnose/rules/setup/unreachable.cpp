// unreachable: the network does not carry a rank's connection to a peer.
#include <cerrno>

#include "diagnose/symptom.h"

namespace ranktape::diagnose {
namespace {

using Trouble = Unreachable::Trouble;

Explanation explained(const Unreachable& facts, bool is_recorded) {
  return Explanation{.facts = facts, .culprits = {facts.rank->rank}, .blame = job::Blame::environment}
      .rests_on_record(is_recorded);
}

// The rank's own host answers at an address that was meant for another.
bool is_misdirected(const Symptom& symptom, const Route& route) {
  if (route.own == nullptr) return false;
  return route.holder ||
         (route.own->is_loopback && symptom.world.job.hosts.size() > 1 && route.peer == nullptr);
}

// A rank that is done closes its sockets.
bool may_have_closed(const AnalyzedWorld& world, const job::Rank& from, const Route& route) {
  return std::ranges::any_of(world.ranks, [&](const job::Rank& rank) {
    return rank.phase >= tape::Phase::finalizing &&
           rank.host->name == (route.holder ? route.holder->host : std::string_view(from.host->name));
  });
}

std::optional<Trouble> trouble_of(int32_t error, std::string_view function) {
  if (error == EHOSTUNREACH || error == ENETUNREACH || error == ENETDOWN) return Trouble::no_route;
  if (error == ETIMEDOUT) return Trouble::no_answer;
  const bool is_forbidden = function == "connect" && (error == EPERM || error == EACCES);
  return error == ECONNREFUSED || is_forbidden ? std::optional(Trouble::refused) : std::nullopt;
}

// A connect goes on in the background, so it may fail under an earlier call than the one that waits for it.
bool is_unrepaired(const Symptom& symptom, const SystemFailure& failure) {
  constexpr uint64_t kLongAgo = 30 * kSecond;
  return symptom.follows(*failure.incident) ||
         (failure.incident->latest + kLongAgo > symptom.time &&
          std::ranges::none_of(
              symptom.world.details(symptom.rank).surroundings.sockets, [&](const tape::Socket& one) {
                return one.state == tape::Socket::established && one.peer_address == failure.subject;
              }));
}

std::optional<Explanation> failed_connection(const Symptom& symptom) {
  for (const job::Incident& incident : symptom.rank.incidents) {
    const auto* call = incident.as<job::FailedSystemCall>();
    if (call == nullptr || call->port == 0) continue;
    const SystemFailure failure(symptom.world.job, symptom.rank, incident);
    std::optional<Trouble> trouble = trouble_of(call->error, failure.function);
    if (!trouble || !is_unrepaired(symptom, failure)) continue;
    const Route route = route_to(symptom.world, symptom.rank, failure.subject, call->port, nullptr);
    if (trouble == Trouble::refused && may_have_closed(symptom.world, symptom.rank, route)) continue;
    if (trouble == Trouble::refused && is_misdirected(symptom, route)) trouble = Trouble::wrong_host;
    return explained({&symptom.rank, *trouble, route, &incident}, symptom.follows(incident));
  }
  return std::nullopt;
}

std::optional<Trouble> trouble_of(const Symptom& symptom, const tape::Socket& socket, const Route& route) {
  // One retry is the ordinary loss of a packet.
  constexpr uint32_t kLeastRetries = 2;
  if (socket.state == tape::Socket::connecting)
    return socket.retries != 0 ? std::optional(Trouble::no_answer) : std::nullopt;
  const bool is_peer_behind = route.peer_socket != nullptr && route.peer_socket->unread_bytes != 0;
  if (socket.unacknowledged_bytes != 0 && socket.retries >= kLeastRetries && !is_peer_behind)
    return Trouble::not_draining;
  const bool has_reached_itself = std::ranges::any_of(
      symptom.world.details(symptom.rank).surroundings.sockets, [&](const tape::Socket& own) {
        return own.state == tape::Socket::listening && own.port == socket.peer_port;
      });
  return has_reached_itself && route.own != nullptr && route.holder &&
                 socket.unacknowledged_bytes + socket.unread_bytes != 0
             ? std::optional(Trouble::wrong_host)
             : std::nullopt;
}

std::optional<Explanation> stuck_connection(const Symptom& symptom) {
  for (const tape::Socket& socket : symptom.world.details(symptom.rank).surroundings.sockets) {
    if (!socket.is_unanswered() && (socket.state != tape::Socket::established || socket.unread_bytes == 0))
      continue;
    const Route route = route_to(symptom.world, symptom.rank, socket.peer_address, socket.peer_port, &socket);
    // Any other socket may be the program's own.
    if (!route.holder && route.peer == nullptr) continue;
    if (const std::optional<Trouble> trouble = trouble_of(symptom, socket, route))
      return explained({&symptom.rank, *trouble, route, nullptr, &socket}, symptom.is_hang());
  }
  return std::nullopt;
}

std::optional<Explanation> lost_port(const Symptom& symptom) {
  const auto host = symptom.world.job.hosts.find(symptom.rank.host->name);
  if (host == symptom.world.job.hosts.end()) return std::nullopt;
  for (const tape::PortChange& change : host->second.port_changes)
    if (change.name == "state" && change.before == "ACTIVE")
      return explained({.rank = &symptom.rank, .trouble = Trouble::port_down, .port = &change}, false);
  return std::nullopt;
}

}  // namespace

std::optional<Explanation> Unreachable::behind(const Symptom& symptom) {
  if (!symptom.may_come_from_below()) return std::nullopt;
  for (const auto find : {failed_connection, stuck_connection, lost_port})
    if (std::optional<Explanation> found = find(symptom)) return found;
  return std::nullopt;
}

}  // namespace ranktape::diagnose
